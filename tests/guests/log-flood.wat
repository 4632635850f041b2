(func $misbehave (result i32)
  (loop $again (call $log (i32.const 0x80000) (i32.const 1000)) (br $again))
  (unreachable))
