;; It tries to catch the overflow of its stack.
(func $misbehave (result i32)
  (block $caught (try_table (catch_all $caught) (drop (call $misbehave))))
  (call $plan (i32.const 1) (i32.const 1)))
