package plan

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

const withLocality = "pools: {shared: {type: shared, locality: l3}}"

// limitedPod has no limit for a limit of 0.
func limitedPod(name string, limit int) string {
	const manifest = "---\nkind: Pod\nmetadata: {name: %s}\nspec: {containers: [{name: app, resources: {%s}}]}\n"
	if limit == 0 {
		return fmt.Sprintf(manifest, name, "")
	}
	return fmt.Sprintf(manifest, name, fmt.Sprintf("requests: {cpu: 1}, limits: {cpu: %d}", limit))
}

func TestFirstSpans(t *testing.T) {
	pods := parse(t, limitedPod("a", 4)+limitedPod("b", 4)+limitedPod("c", 0)+limitedPod("d", 12))
	report := Place(all.Sources, fleetOf(t, withLocality, twoNodes)[0], pods)
	var got []string
	for _, c := range report.Containers {
		assert.Equal(t, c.Pod+"'s cpuset", c.CPUs, c.Span.CPUs)
		assert.Equal(t, c.Pod+"'s cpuset without its span", c.SteadyCPUs().String(), "0-15")
		got = append(got, fmt.Sprintf("%s: L3 %s, node %s, %s", c.Pod, c.Span.Caches, c.Span.NUMANodes, c.Span.Why))
	}
	assert.Equal(t, "spans", got, []string{
		"a: L3 0, node 0, holds its CPU limit",
		"b: L3 1, node 1, holds its CPU limit",
		"c: L3 0-1, node 0-1, has all that it may use, as it has no CPU limit",
		"d: L3 0-1, node 0-1, holds its CPU limit",
	})
}

func TestFirstSpanIsBesideTheDevice(t *testing.T) {
	m := fleetOf(t, withLocality, twoNodes)[0]
	m.Devices = Devices{"0000:ca:00.0": 1}
	pods := parse(t, limitedPod("a", 4))
	pods[0].Containers[0].Devices.PCI = []string{"0000:ca:00.0"}
	c := Place(all.Sources, m, pods).Containers[0]
	assert.Equal(t, "the span's nodes", c.Span.NUMANodes.String(), "1")
	assert.Equal(t, "the nodes that it is bound to", c.NUMANodes.String(), "")
}

func TestNoSpansWithoutLocality(t *testing.T) {
	report := Place(all.Sources, fleetOf(t, "", twoNodes)[0], parse(t, limitedPod("a", 4)))
	assert.Equal(t, "pods with a span", len(status.PodSpans(report.Containers)), 0)
	assert.Equal(t, "cpuset", report.Containers[0].CPUs.String(), "0-15")
}

func TestSharedContainerIsPlannedBesideItsDevice(t *testing.T) {
	m := fleetOf(t, "", twoNodes)[0]
	m.Devices = Devices{"eth1": 1}
	pods := []workload.Pod{podOf("a", "{pool: shared, near: eth1}", 1)}
	c := Place(all.Sources, m, pods).Containers[0]
	assert.Equal(t, "nodes", c.NUMANodes.String(), "1")
	assert.Equal(t, "cpuset", c.CPUs.String(), "8-15")
	assert.Mentions(t, errors.New(strings.Join(c.Why, " ")), "bound to NUMA node 1", `pool "shared" there`)
}
