;; Keeps its own grant, and adds one from partition 2.
(func $misbehave (result i32)
  (i32.store (i32.const 312) (i32.const 2))
  (i32.store (i32.const 320) (i32.const 1))
  (call $plan (i32.const 1) (i32.const 2)))
