// Package wit has the WIT types that Go lacks. `heddle policy build` rewrites this file.
package wit

// The tags by which the bindings tell the cases apart.
const (
	OptionNone, OptionSome = 0, 1
	ResultOk, ResultErr    = 0, 1
)

// Option is a value or none. Its zero value is none.
type Option[T any] struct {
	tag   uint8
	value T
}

// Some returns an option that holds value.
func Some[T any](value T) Option[T] { return Option[T]{OptionSome, value} }

// None returns an empty option.
func None[T any]() Option[T] { return Option[T]{} }

// Get returns the value, and whether there is one.
func (o Option[T]) Get() (T, bool) { return o.value, o.tag == OptionSome }

// Or returns the value, or else fallback.
func (o Option[T]) Or(fallback T) T {
	if o.tag == OptionSome {
		return o.value
	}
	return fallback
}

// Tag is for the bindings.
func (o Option[T]) Tag() uint8 { return o.tag }

// Some is for the bindings.
func (o Option[T]) Some() T { return o.value }

// Result is a policy's answer, or the message of its error.
type Result[T any] struct {
	tag     uint8
	value   T
	message string
}

// Ok returns an answer.
func Ok[T any](value T) Result[T] { return Result[T]{tag: ResultOk, value: value} }

// Err returns a failure.
func Err[T any](err error) Result[T] { return Result[T]{tag: ResultErr, message: err.Error()} }

// Tag is ResultOk or ResultErr.
func (r Result[T]) Tag() uint8 { return r.tag }

// Ok is the answer, if there is one.
func (r Result[T]) Ok() T { return r.value }

// Err is the message, if there is one.
func (r Result[T]) Err() string { return r.message }
