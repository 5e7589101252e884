package scenarios

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/daemon"
	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

// get returns a route's status and body, such as "200 ok".
func get(address, route string) func() string {
	return func() string {
		response, err := http.Get("http://" + address + route)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close() //nolint:errcheck // only read
		body, _ := io.ReadAll(response.Body)
		return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(body)))
	}
}

func TestReadyMeansSynchronized(t *testing.T) {
	n := bareNode(t, plain, small())
	address := unusedAddress(t)
	n.corral.Listen = address
	n.start()
	assert.Equal(t, "readiness", get(address, "/readyz")(), "200 ok")

	n.exclusive(2)
	_, err := n.pod("exclusive").Create(whole(64))
	assert.Mentions(t, err, "refused")
	contains(t, "the metrics", get(address, "/metrics")(),
		`corral_refusals_total{reason="no-room"} 1`,
		`corral_grants{alignment="one_l3"} 1`,
		`corral_hook_duration_seconds_count{hook="create"} 2`,
	)
	assert.Equal(t, "the port has no status", get(address, "/status")(), "404 404 page not found")

	n.Down()
	becomes(t, "readiness", get(address, "/readyz"), "503 not connected to the runtime")
	assert.Equal(t, "health", get(address, "/healthz")(), "200 ok")
	assert.OK(t, n.Up())
	becomes(t, "readiness", get(address, "/readyz"), "200 ok")
}

func governorFile(cpu int) string {
	return fmt.Sprintf("sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor", cpu)
}

// addGovernors gives each CPU of small the governor "powersave".
func (n *node) addGovernors() {
	n.t.Helper()
	for _, cpu := range list(all).List() {
		n.writeHostFile(governorFile(cpu), "powersave\n")
	}
}

func (n *node) governor(cpu int) string {
	text, _ := kfile.Read(filepath.Join(n.Root, governorFile(cpu)))
	return text
}

func TestTuningFollowsTheGrant(t *testing.T) {
	n := bareNode(t, plain, small())
	n.addGovernors()
	fast := func() string {
		var changed []string
		for _, cpu := range list(all).List() {
			if governor := n.governor(cpu); governor != "powersave" {
				changed = append(changed, fmt.Sprint(cpu, ":", governor))
			}
		}
		return strings.Join(changed, " ")
	}
	tuned := func(c *container) string {
		granted := list(c.First.CPUs).List()
		return fmt.Sprintf("%d:performance %d:performance", granted[0], granted[1])
	}
	n.addRDTClass("gold")
	n.start("pools: {rt: {type: exclusive, governor: performance, rdtClass: gold}}")

	c := n.run(n.pod("rt"), whole(2))
	assert.Equal(t, "class", c.Adjustment.GetLinux().GetResources().GetRdtClass().GetValue(), "gold")
	becomes(t, "governors", fast, tuned(c))
	assert.OK(t, c.Pod.Remove())
	becomes(t, "governors after the grant", fast, "")

	c = n.run(n.pod("rt"), whole(2))
	becomes(t, "governors", fast, tuned(c))
	assert.OK(t, n.corral.Stop())
	assert.OK(t, c.Pod.Remove())
	assert.Equal(t, "governors while corral is down", fast(), tuned(c))
	n.start()
	becomes(t, "governors after a grant that ended unseen", fast, "")

	c = n.run(n.pod("rt"), whole(2))
	becomes(t, "governors", fast, tuned(c))
	_, err := daemon.Release(t.Context(), n.corral.Options)
	assert.OK(t, err)
	assert.Equal(t, "governors after a release", fast(), "")
	assert.Equal(t, "mode", n.status().Mode, status.Released)
	assert.Equal(t, "the runtime's copy", c.Stored().CPUs, all)
	assert.Equal(t, "quota", c.Actual().Quota, 200_000)
}

func TestCopiesThatStartTogetherShareAStateFolder(t *testing.T) {
	n := bareNode(t, plain, small())
	twin := n.newCorral(daemon.Run)
	twin.StateDir = n.corral.StateDir
	assert.OK(t, n.AwaitSync(func() error {
		n.corral.Launch()
		twin.Launch()
		return nil
	}))
	assert.Equal(t, "the mode that answers", n.status().Mode, status.Active)
}
