;; A sharing policy that lends nothing, and keeps the state that it is given. The tests replace its
;; `NAME` and its version, `VER`, which an empty state becomes.
(module
  (memory (export "memory") 32)
  (data (i32.const 1024) "NAMEVER{}")
  ;; The description: where each of the three texts is, and how long.
  (data (i32.const 512) "\00\04\00\00\04\00\00\00" "\04\04\00\00\03\00\00\00" "\07\04\00\00\02\00\00\00")

  (global $next (mut i32) (i32.const 0x100000))
  (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    (global.get $next)
    (global.set $next (i32.and (i32.add (i32.add (global.get $next) (local.get $size)) (i32.const 7)) (i32.const -8))))

  (func (export "heddle:policy/sharing@0.2.0#describe") (result i32) (i32.const 512))
  (func (export "heddle:policy/sharing@0.2.0#validate") (param i32 i32) (result i32) (i32.const 0))

  (func (export "heddle:policy/sharing@0.2.0#plan")
    (param i32 i32 f64 i32 i32 i32 i32 i32 i32) (param $state i32) (param $size i32)
    (param i32 i32 i32 i32 i32) (result i32)
    ;; The plan is at 128, and its state at 184.
    (i32.store (i32.const 184) (select (local.get $state) (i32.const 1028) (local.get $size)))
    (i32.store (i32.const 188) (select (local.get $size) (i32.const 3) (local.get $size)))
    (i32.const 128)))
