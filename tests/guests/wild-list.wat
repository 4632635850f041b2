(func $misbehave (result i32) (call $plan (i32.const 1) (i32.const 100000)))
