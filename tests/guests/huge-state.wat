(func $misbehave (result i32)
  (i32.store (i32.const 108) (i32.const 65537))
  (call $plan (i32.const 1) (i32.const 1)))
