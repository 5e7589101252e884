package openshift

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/workload/crio"
)

// governorName is as long as the kernel lets one be.
var governorName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,14}$`)

// tuningOf returns the tuning key that a setting stands for, if it stands for one.
func tuningOf(s crio.Setting) (config.TuningOptions, error) {
	var options config.TuningOptions
	var err error
	switch s.Name {
	case crio.LoadBalancingKey:
		options.Keys = config.KeyBalance
		options.Values.Unbalanced = true
	case crio.IRQKey:
		options.Keys = config.KeyIRQs
		options.Values.IRQsAway = true
		options.Values.Housekeeping = s.Value == crio.Housekeeping
	case crio.CStatesKey:
		options.Keys = config.KeyMaxWakeLatency
		options.Values.MaxWakeLatency, err = parseCStates(s.Value)
	case crio.GovernorKey:
		options.Keys = config.KeyGovernor
		options.Values.Governor = s.Value
		if !governorName.MatchString(s.Value) {
			err = fmt.Errorf("%s is not a governor; write one such as performance", suggest.Quote(s.Value))
		}
	}
	return options, err
}

// parseCStates returns the longest time that a CPU may take to wake, or nil for any.
func parseCStates(value string) (*time.Duration, error) {
	switch value {
	case crio.Enable:
		return nil, nil
	case crio.Disable:
		return new(time.Duration(0)), nil
	}
	number, hasPrefix := strings.CutPrefix(value, "max_latency:")
	microseconds, err := strconv.ParseInt(number, 10, 32)
	if !hasPrefix || err != nil || microseconds <= 0 {
		return nil, fmt.Errorf("unknown value %s; write disable, enable, or max_latency:N for N microseconds above 0",
			suggest.Quote(value))
	}
	return new(time.Duration(microseconds) * time.Microsecond), nil
}
