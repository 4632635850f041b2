(func $misbehave (result i32)
  (loop $again (drop (table.grow (ref.null func) (i32.const 1000))) (br $again))
  (unreachable))
