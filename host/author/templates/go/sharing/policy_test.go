package policy

import (
	"testing"

	"heddle"
)

func TestLendsWhatIsSpareLessTheReserve(t *testing.T) {
	accel := heddle.Partition{Capacity: heddle.Amounts{"gpu": 8}, Used: heddle.Amounts{"gpu": 2}}
	if amounts, _ := spare(accel, 25); amounts["gpu"] != 4 {
		t.Errorf("got %v, want 4 GPUs", amounts)
	}
}
