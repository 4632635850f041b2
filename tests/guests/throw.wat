(tag $oops)
(func $misbehave (result i32) (throw $oops))
