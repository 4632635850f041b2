module policy

go 1.25

require heddle v0.0.0

replace heddle => ./generated
