;; A trust policy whose `appraise` traps. The tests close the module after a file that defines $admit.
(module
  (memory (export "memory") 2)
  (global $next (mut i32) (i32.const 0x1000))
  (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    (global.get $next)
    (global.set $next (i32.and (i32.add (i32.add (global.get $next) (local.get $size)) (i32.const 7)) (i32.const -8))))

  (func (export "heddle:policy/trust@0.1.0#validate") (param i32 i32) (result i32) (i32.const 0))
  (func (export "heddle:policy/trust@0.1.0#appraise")
    (param i32 i32 i32 i32 i32 i32 i64 i32 i32 i32 i32 i32 i32) (result i32) unreachable)
  (func (export "heddle:policy/trust@0.1.0#admit") (param i32) (result i32) (call $admit))
