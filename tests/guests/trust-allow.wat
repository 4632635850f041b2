;; Zeros are `ok(allow)`.
(func $admit (result i32) (i32.const 0))
