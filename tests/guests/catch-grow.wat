;; It tries to catch the host's refusal of more memory.
(func $misbehave (result i32)
  (block $caught (try_table (catch_all $caught) (drop (memory.grow (i32.const 4096)))))
  (call $plan (i32.const 1) (i32.const 1)))
