package scenarios

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
)

const (
	withOpenShift = "dialects: [openshift]\n"
	nicAffinity   = "proc/irq/40/smp_affinity_list"
)

var lowLatency = map[string]string{
	"cpu-quota.crio.io":              "disable",
	"irq-load-balancing.crio.io/app": "housekeeping",
	"cpu-c-states.crio.io":           "max_latency:10",
	"cpu-freq-governor.crio.io":      "performance",
}

func wakeLatencyFile(cpu int) string {
	return fmt.Sprintf("sys/devices/system/cpu/cpu%d/power/pm_qos_resume_latency_us", cpu)
}

// tunableNode has the host's files that the annotations of lowLatency stand for.
func tunableNode(t *testing.T, flavor nri.Flavor, poolFile string) *node {
	t.Helper()
	n := bareNode(t, flavor, small())
	n.addGovernors()
	n.writeHostFile("proc/irq/default_smp_affinity", "ffff\n")
	n.writeHostFile(nicAffinity, all+"\n")
	for _, cpu := range list(all).List() {
		n.writeHostFile(wakeLatencyFile(cpu), "0\n")
	}
	return n.start(poolFile)
}

const untuned = "interrupts on " + all + ", governor powersave, wake latency 0"

// tuningOfCPU tells how the host's files are for one CPU.
func (n *node) tuningOfCPU(cpu int) string {
	interrupts, _ := kfile.Read(filepath.Join(n.Root, nicAffinity))
	latency, _ := kfile.Read(filepath.Join(n.Root, wakeLatencyFile(cpu)))
	return fmt.Sprintf("interrupts on %s, governor %s, wake latency %s", interrupts, n.governor(cpu), latency)
}

func (n *node) warningsOf(c *container) string { return strings.Join(n.statusOf(c).Warnings, "\n") }

func TestOpenShiftsAnnotationsTuneTheHostOnContainerd(t *testing.T) {
	n := tunableNode(t, plain, withOpenShift)
	neighbour := n.shared()
	pod := n.annotated(lowLatency)
	c := n.run(pod, whole(4))
	n.holds(c, 4, neighbour)

	lowest := cpus(c).List()[0]
	housekeeping := list(fmt.Sprint(lowest, ",", lowest+8))
	assert.Equal(t, "its variable", c.Env["OPENSHIFT_HOUSEKEEPING_CPUS"], housekeeping.String())
	tuned := fmt.Sprintf("interrupts on %s, governor performance, wake latency 10", list(rest(c)).Union(housekeeping))
	assert.Equal(t, "the host at its start", n.tuningOfCPU(lowest), tuned)
	n.runsOn(n.run(pod, named("sidecar", milli(500))), rest(c))

	n.restart()
	n.runsOn(c, c.First.CPUs)
	assert.Equal(t, "the host after a restart", n.tuningOfCPU(lowest), tuned)

	assert.OK(t, pod.Remove())
	becomes(t, "the host after its end", func() string { return n.tuningOfCPU(lowest) }, untuned)
}

func TestDroppingOpenShiftUndoesItsTuning(t *testing.T) {
	n := tunableNode(t, plain, withOpenShift)
	c := n.run(n.annotated(lowLatency), whole(4))
	lowest := cpus(c).List()[0]
	assert.Equal(t, "its governor", n.governor(lowest), "performance")

	n.reload("", "dialects: []")
	becomes(t, "the host", func() string { return n.tuningOfCPU(lowest) }, untuned)
	n.runsOn(c, c.First.CPUs)
}

func TestOpenShiftsTuningIsRequired(t *testing.T) {
	n := newNode(t, nri.Flavor{Cgroups: nri.V1}, withOpenShift)
	for key, value := range map[string]string{
		"cpu-freq-governor.crio.io":  "performance",
		"cpu-load-balancing.crio.io": "disable",
	} {
		_, err := n.annotated(map[string]string{key: value}).Run(whole(2))
		assert.Mentions(t, err, "tuning")
	}
}

func TestOpenShiftsSharedCPUs(t *testing.T) {
	n := newNode(t, plain, withOpenShift+`pools:
  exclusive: {type: exclusive, allowUnrequested: true}
  openshift-shared: {type: shared, cpus: "7,15"}`)
	c := n.run(n.annotated(map[string]string{"cpu-shared.crio.io/app": "enable"}), whole(2))
	own := list(c.Env["OPENSHIFT_ISOLATED_CPUS"])
	assert.Equal(t, "the count of its own", own.Size(), 2)
	assert.Equal(t, "its own", own.String(), c.Env["CORRAL_CPUS"])
	assert.Equal(t, "its shared ones", c.Env["OPENSHIFT_SHARED_CPUS"], "7,15")
	n.runsOn(c, own.Union(list("7,15")).String())
}

func TestOpenShiftLeavesTuningToCRIO(t *testing.T) {
	n := tunableNode(t, crio, withOpenShift)
	neighbour := n.shared()
	pod := n.runPod(nri.PodSpec{Annotations: lowLatency, RuntimeHandler: "high-performance"})
	c := n.run(pod, whole(4))
	n.holds(c, 4, neighbour)
	assert.Equal(t, "the host", n.tuningOfCPU(cpus(c).List()[0]), untuned)
	assert.Equal(t, "its variable", c.Env["OPENSHIFT_HOUSEKEEPING_CPUS"], "")
	assert.Equal(t, "its warnings", n.warningsOf(c), "")
}

func TestOpenShiftWarnsOfAPodWithoutAHandlerOnCRIO(t *testing.T) {
	n := tunableNode(t, crio, withOpenShift)
	c := n.run(n.annotated(lowLatency), whole(4))
	contains(t, "its warnings", n.warningsOf(c), "names no handler", "runtimeClassName")
}

func TestOpenShiftsHousekeepingNeedsASecondCore(t *testing.T) {
	n := tunableNode(t, plain, withOpenShift)
	oneCore := n.run(n.annotated(lowLatency), whole(2))
	contains(t, "its warnings", n.warningsOf(oneCore), "no interrupt leaves its CPUs")
	assert.Equal(t, "the tuning of one core", n.statusOf(oneCore).Tuning.Has, []string{"maxWakeLatency", "governor"})

	twoCores := n.statusOf(n.run(n.annotated(lowLatency), whole(4)))
	assert.Equal(t, "the warnings of two cores", twoCores.Warnings, nil)
	contains(t, "their reasons", fmt.Sprint(twoCores.Why), "It has the tuning irqs, ", "for housekeeping",
		"{irqs: away, maxWakeLatency: 10us, governor: performance, requireTuning: true}")
}

func TestOpenShiftsAnnotationsAreReportedWhileItIsOff(t *testing.T) {
	n := tunableNode(t, plain, "pools: {}")
	c := n.run(n.annotated(lowLatency), whole(2))
	n.runsOn(c, all)
	contains(t, "its warnings", n.warningsOf(c), "cpu-c-states.crio.io", "leave out openshift")
}
