package measure

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestDemandHasOnlyWhatEachCgroupOfAGroupTells(t *testing.T) {
	root := t.TempDir()
	write := func(file, text string) {
		file = filepath.Join(root, "sys/fs/cgroup", file)
		assert.OK(t, os.MkdirAll(filepath.Dir(file), 0o755))
		assert.OK(t, os.WriteFile(file, []byte(text), 0o644))
	}
	groups := map[string][]string{
		"pair":        {"/app", "/sidecar"},
		"throttled":   {"/throttled"},
		"without PSI": {"/plain"},
		"half gone":   {"/left", "/gone"},
	}
	var meter DemandMeter
	defer meter.Close()
	readAt := func(seconds int) Demand {
		for _, dir := range []string{"app", "sidecar", "throttled", "left"} {
			write(dir+"/cpu.stat", fmt.Sprintf("usage_usec %d\nnr_throttled 7\n", seconds*1_500_000))
			write(dir+"/cpu.pressure", fmt.Sprintf("some avg10=0.00 total=%d\nfull avg10=0.00 total=0\n", seconds*125_000))
		}
		write("throttled/cpu.stat", fmt.Sprintf("usage_usec %d\nnr_throttled %d\n", seconds*500_000, seconds))
		write("plain/cpu.stat", fmt.Sprintf("usage_usec %d\n", seconds*250_000))
		return meter.Read(cgroup.Open(root), groups, time.Unix(int64(seconds), 0))
	}
	assert.Equal(t, "the first reading", readAt(1), Demand{Use: map[string]int64{}, Waiting: map[string]float64{}})
	assert.Equal(t, "the second", readAt(3), Demand{
		Use:     map[string]int64{"pair": 3000, "throttled": 500, "without PSI": 250},
		Waiting: map[string]float64{"pair": 0.25},
	})
}
