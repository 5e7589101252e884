package tuning

import (
	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/internal/host/resctrl"
)

// MayReschedule reports whether this process can see the containers' threads, and change their scheduling policy.
func MayReschedule(root string) bool {
	return hasCapability(unix.CAP_SYS_NICE) && !resctrl.ThreadsHidden(root)
}
