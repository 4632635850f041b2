;; A whole trust policy, which logs the value of each attribute and fact that `appraise` is given.
(module
  (import "heddle:policy/host@0.1.0" "log" (func $log (param i32 i32)))
  (memory (export "memory") 2)
  (global $next (mut i32) (i32.const 0x1000))
  (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    (global.get $next)
    (global.set $next (i32.and (i32.add (i32.add (global.get $next) (local.get $size)) (i32.const 7)) (i32.const -8))))

  (func $echo (param $entry i32) (param $left i32)
    (if (local.get $left) (then
      (call $log (i32.load offset=8 (local.get $entry)) (i32.load offset=12 (local.get $entry)))
      (call $echo (i32.add (local.get $entry) (i32.const 16)) (i32.sub (local.get $left) (i32.const 1))))))

  ;; Zeros are a valid answer to each call.
  (func (export "heddle:policy/trust@0.1.0#validate") (param i32 i32) (result i32) (i32.const 0))
  (func (export "heddle:policy/trust@0.1.0#admit") (param i32) (result i32) (i32.const 0))
  (func (export "heddle:policy/trust@0.1.0#appraise")
    (param i32 i32 i32 i32 i32 i32 i64 i32 i32 i32 i32 i32 i32) (result i32)
    (call $echo (local.get 4) (local.get 5))
    (call $echo (local.get 11) (local.get 12))
    (i32.const 0)))
