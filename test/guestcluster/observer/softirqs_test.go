package observer

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAPacketThatATimerSendsIsNotTheNetworks(t *testing.T) {
	line := func(cpu int, event, name string) string {
		return fmt.Sprintf("  probe-812  [%03d] ..s1.  95.1: softirq_%s: vec=3 [action=%s]\n", cpu, event, name)
	}
	timer := line(6, "entry", "TIMER")
	timerEnds := line(6, "exit", "TIMER")
	raise := line(6, "raise", "NET_RX")
	receive := line(6, "entry", "NET_RX") + line(6, "exit", "NET_RX")
	for name, test := range map[string]struct {
		trace            string
		network, byTimer int
	}{
		"steered":                {trace: raise + receive, network: 1},
		"raised before a trace":  {trace: receive, network: 1},
		"sent by a timer":        {trace: timer + raise + timerEnds + receive, byTimer: 1},
		"steered before a timer": {trace: raise + timer + raise + timerEnds + receive, network: 1},
		"steered after a timer":  {trace: timer + raise + timerEnds + raise + receive, network: 1},
		"one after the other":    {trace: timer + raise + timerEnds + receive + raise + receive, network: 1, byTimer: 1},
		"another CPU's timer":    {trace: line(7, "entry", "TIMER") + raise + receive, network: 1},
	} {
		in, err := countIntrusions("# entries-in-buffer/entries-written: 9/9\n"+test.trace, threads{})
		require.NoError(t, err, name)
		assert.Equal(t, test.network, in.ByName(Receive)["NET_RX"], name)
		assert.Equal(t, test.byTimer, in.ByName(Softirq)["NET_RX"], name)
	}
}
