;; A trust policy that judges by labels: level 1 for a node with a label that begins with `v`.
;; It admits all work.
(module
  (memory (export "memory") 32)
  (data (i32.const 1024) "vetter1h{}")
  ;; The description: where each of the three texts is, and how long.
  (data (i32.const 512) "\00\04\00\00\06\00\00\00" "\06\04\00\00\01\00\00\00" "\08\04\00\00\02\00\00\00")
  ;; The needs are at 256, and `labels` is set.
  (data (i32.const 284) "\01")
  ;; The verdict is at 128, and its lifetime is `1h`.
  (data (i32.const 144) "\06\04\00\00\02\00\00\00")

  (global $next (mut i32) (i32.const 0x100000))
  (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    (global.get $next)
    (global.set $next (i32.and (i32.add (i32.add (global.get $next) (local.get $size)) (i32.const 7)) (i32.const -8))))

  (func (export "heddle:policy/trust@0.2.0#describe") (result i32) (i32.const 512))
  (func (export "heddle:policy/trust@0.2.0#validate") (param i32 i32) (result i32) (i32.const 256))
  (func (export "heddle:policy/trust@0.2.0#admit") (param i32) (result i32) (i32.const 0))

  (func (export "heddle:policy/trust@0.2.0#appraise") (param $arguments i32) (result i32)
    (local $label i32) (local $left i32)
    (local.set $label (i32.load offset=16 (local.get $arguments)))
    (local.set $left (i32.load offset=20 (local.get $arguments)))
    (loop $each
      (if (local.get $left) (then
        (if (i32.eq (i32.load8_u (i32.load (local.get $label))) (i32.const 118))
          (then (i32.store (i32.const 132) (i32.const 1))))
        (local.set $label (i32.add (local.get $label) (i32.const 16)))
        (local.set $left (i32.sub (local.get $left) (i32.const 1)))
        (br $each))))
    (i32.const 128)))
