package resctrl

import (
	"os"
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/check"
)

func TestValues(t *testing.T) {
	check.Equal(t, "0-30", Mask(11, config.CacheQoS{EndPercent: 30}), 0xf)
	check.Equal(t, "10-50", Mask(11, config.CacheQoS{StartPercent: 10, EndPercent: 50}), 0x3c)
	check.Equal(t, "less than a way", Mask(11, config.CacheQoS{StartPercent: 98, EndPercent: 99}), 0x400)
	check.Equal(t, "bandwidth", []int{Bandwidth(35, 100), Bandwidth(100, 100), Bandwidth(100, 2048), Bandwidth(35, 2048)}, []int{40, 100, 2048, 56})
}

func TestGroupsOnPlainFiles(t *testing.T) {
	g := Groups{HostRoot: t.TempDir()}
	classes := map[config.Class]config.ClassQoS{config.Batch: {Cache: &config.CacheQoS{EndPercent: 30, BandwidthPercent: 35}}}
	check.Mentions(t, g.Apply(classes, nil), "not mounted")
	check.OK(t, os.MkdirAll(g.path("info/L3"), 0o755), os.MkdirAll(g.path("corral-batch"), 0o755), os.WriteFile(g.path("corral-batch/tasks"), nil, 0o644),
		os.WriteFile(g.path("info/L3/cbm_mask"), []byte("7ff\n"), 0o644), os.WriteFile(g.path("schemata"), []byte("    L3:0=7ff;1=7ff\n    MB:0=100;1=100\n"), 0o644))
	listings := 0
	threads := func() []string { listings++; return []string{"42"} }
	members := []Member{{"a", config.Batch, threads}, {"b", config.Service, threads}}
	check.OK(t, g.Apply(classes, members), g.Apply(classes, members))
	check.Equal(t, "listings", listings, 1)
	for file, want := range map[string]string{"schemata": "L3:0=f;1=f\nMB:0=40;1=40\n", "tasks": "42\n"} {
		got, err := os.ReadFile(g.path("corral-batch", file))
		check.OK(t, err)
		check.Equal(t, file, string(got), want)
	}
	check.OK(t, (&Groups{HostRoot: g.HostRoot}).Apply(nil, nil))
	_, err := os.Stat(g.path("corral-batch"))
	check.Equal(t, "a successor has removed it", os.IsNotExist(err), true)
}
