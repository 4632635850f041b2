;; It tries to catch the end of its fuel.
(func $spin (loop $again (br $again)))
(func $misbehave (result i32)
  (block $caught (try_table (catch_all $caught) (call $spin)))
  (call $plan (i32.const 1) (i32.const 1)))
