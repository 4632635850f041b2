;; 90 MiB of linear memory and an array of 50 MiB. Either would fit alone.
(type $bytes (array i8))
(func $misbehave (result i32)
  (drop (memory.grow (i32.const 1408)))
  (drop (array.new_default $bytes (i32.const 0x3200000)))
  (call $plan (i32.const 1) (i32.const 1)))
