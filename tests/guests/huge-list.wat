;; A million grants of 56 bytes, all within its memory.
(func $misbehave (result i32)
  (drop (memory.grow (i32.const 1000)))
  (call $plan (i32.const 1) (i32.const 1000000)))
