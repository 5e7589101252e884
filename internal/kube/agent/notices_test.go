package agent

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestRefusalIsRecordedOnceInAWhile(t *testing.T) {
	name := func(after time.Duration, message string) string {
		refusal := status.Refusal{
			Namespace: "a",
			Pod:       strings.Repeat("p.", 126) + "p",
			Message:   message,
			Time:      time.Unix(0, 0).Add(after),
			Count:     int(after),
		}
		report := &status.Report{Mode: status.Active, Refusals: []status.Refusal{refusal}}
		event := notices(report, &corev1.Node{})[0].event("node")
		assert.Equal(t, "complaints about its name", validation.IsDNS1123Subdomain(event.Name), nil)
		return event.Name
	}
	assert.Equal(t, "a retry is the same event", name(time.Minute, "full"), name(0, "full"))
	assert.Equal(t, "a new cause is the same event", name(0, "full") == name(0, "closed"), false)
	assert.Equal(t, "an hour later is the same event", name(0, "full") == name(time.Hour, "full"), false)
}

func TestDryRunTellsPodsNothing(t *testing.T) {
	report := &status.Report{Mode: status.DryRun, Refusals: make([]status.Refusal, 1)}
	assert.Equal(t, "notices", notices(report, &corev1.Node{}), nil)
}

func TestEachTroubleIsOneEvent(t *testing.T) {
	renamed := &status.RestartRefusal{Message: `unknown pool "rt"`}
	report := &status.Report{
		Mode:  status.Active,
		Pools: []status.Pool{{Name: "shared", ExcessMilliCPU: 100}, {Name: "roomy"}},
		Containers: []status.Container{
			{Name: "fine"},
			{Name: "renamed", RestartRefusal: renamed},
			{Name: "waits", RestartRefusal: renamed, Waiting: renamed.Message},
			{Name: "cut", Warnings: []string{"its quota is never raised", "its memory is not bound"}},
		},
	}
	first := notices(report, &corev1.Node{})
	var got []reason
	for _, n := range first {
		got = append(got, n.reason)
	}
	assert.Equal(t, "the reasons", got, []reason{poolOverfilled, restartAtRisk, unplaced, degraded})

	report.Pools[0].ExcessMilliCPU = 200
	assert.Equal(t, "after a further pod", notices(report, &corev1.Node{}), first)
}

func TestTheResizeAnnotationNeedsColocationAndItsDialect(t *testing.T) {
	const closed = "dialects: [volcano]\npools: {}"
	why := func(colocation bool, text string) string {
		a := &agent{Options: Options{Colocation: colocation}}
		return a.whyNoResizes(new(poolFile).read(config.File{Text: text}))
	}
	assert.Equal(t, "with both", why(true, ""), "")
	assert.Equal(t, "without colocation", why(false, ""), "the chart's colocation.enabled is off")
	assert.Equal(t, "without the dialect", why(true, closed), "the pool file's dialects leave out katalyst")
	pods := append(podAskingFor(t, "2"), &corev1.Pod{})
	assert.Equal(t, "the pods that are told", len(ignoredResizes(pods, "it is off")), 1)
}
