;; An array of 50 MiB, and then 90 MiB of linear memory.
(type $bytes (array i8))
(func $misbehave (result i32)
  (drop (array.new_default $bytes (i32.const 0x3200000)))
  (drop (memory.grow (i32.const 1408)))
  (call $plan (i32.const 1) (i32.const 1)))
