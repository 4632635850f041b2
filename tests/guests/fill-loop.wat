;; One instruction, but 64 MiB of work each time round.
(func $misbehave (result i32)
  (drop (memory.grow (i32.const 1024)))
  (loop $again (memory.fill (i32.const 0) (i32.const 0) (i32.const 0x4000000)) (br $again))
  (unreachable))
