package metrics

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

// knownReport is of the example machine, where node 0 has CPUs 0-7 and 16-23.
func knownReport() *status.Report {
	return &status.Report{
		Mode: status.Active, Connected: true, Machine: example.Example(),
		Config:  status.Config{Error: "line 3", Reloads: 4, Rejections: 2},
		Repairs: status.Repairs{CPUs: 7, Mems: 1, Quota: 3, Contested: 5, Failing: 6},
		Pools: []status.Pool{
			{
				Name: "shared", Type: config.Shared, CPUs: bitset.Of(0, 15, 31), Containers: 2,
				RequestedMilliCPU: 3500, ExcessMilliCPU: 500,
			},
			{
				Name: "rt", Type: config.Exclusive, CPUs: bitset.Of(1, 2, 3, 4, 8), Containers: 4,
				Free: bitset.Of(3, 4, 9), Largest: 3, LargestOneNode: 2,
			},
		},
		Containers: []status.Container{
			{State: status.Running, Waiting: "no room", Verified: true, RestartRefusal: &status.RestartRefusal{}},
			{State: status.Created},
			{State: status.Running, Verified: true, Tuning: &status.Tuning{Has: []string{"irqs"}}},
			{State: status.Running, Verified: true, Tuning: &status.Tuning{Lacks: []status.Lack{{Key: "irqs"}}}},
			{State: status.Running, Exclusive: true, NUMANodes: bitset.Of(0), L3Caches: 1},
			{State: status.Running, Exclusive: true, NUMANodes: bitset.Of(0), L3Caches: 2, Verified: true},
			{State: status.Running, Exclusive: true, NUMANodes: bitset.Of(0, 1), L3Caches: 2, Verified: true},
			{State: status.Held, Exclusive: true, NUMANodes: bitset.Of(1), L3Caches: 1},
		},
		Locality: status.Locality{Widened: 5, Narrowed: 4, MovedInNode: 3, MovedAcrossNodes: 2, WaitingSeconds: 1.5},
		Colocation: &status.Colocation{
			CPUs: bitset.Of(0, 15, 31), ServicesMilliCPU: 1250, BatchMilliCPU: 500,
			Offer:       &status.Offer{Amounts: workload.Amounts{MilliCPU: 750, Memory: 4096}},
			Suppression: &status.Suppression{MilliCPU: 700},
			Evictions:   map[string]uint64{status.EvictMemory: 2},
			Unsupported: []string{"resctrl"},
		},
	}
}

func refusal(pod string) error {
	refused := placed.Refusal{Name: placed.Name{Pod: pod}, Reason: allocator.NUMA, Message: pod}
	return fmt.Errorf("wrapped: %w", &node.RefusalError{Refusal: refused})
}

func observed(r *status.Report) *Metrics {
	m := New(func() *status.Report { return r }, Options{})
	m.Observe("create", 100*time.Microsecond, nil)
	m.Observe("create", 3*time.Millisecond, refusal("db"))
	m.Observe("update", time.Second, errors.New("a fault"))
	return m
}

func withPodSeries(r *status.Report) *Metrics {
	m := observed(r)
	m.options.PodSeries = true
	return m
}

func scrapeOf(t *testing.T, m *Metrics) string {
	t.Helper()
	response := httptest.NewRecorder()
	m.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if response.Code != http.StatusOK {
		t.Fatal(response.Body)
	}
	return response.Body.String()
}

// series returns the name and labels of each of corral's own samples.
func series(scraped string) (all []string) {
	for line := range strings.Lines(scraped) {
		if name, _, _ := strings.Cut(line, " "); strings.HasPrefix(name, "corral_") {
			all = append(all, name)
		}
	}
	return all
}

func TestSpansAreCountedByPod(t *testing.T) {
	narrow := &status.Span{Caches: bitset.Of(1), NUMANodes: bitset.Of(1)}
	wide := &status.Span{Caches: bitset.Of(0, 1), NUMANodes: bitset.Of(0, 1)}
	r := knownReport()
	r.Containers = append(r.Containers,
		status.Container{Pod: "tenant-a", Name: "app", Span: narrow},
		status.Container{Pod: "tenant-a", Name: "logs", Span: narrow},
		status.Container{Pod: "tenant-b", Name: "app", Span: wide})
	got := scrapeOf(t, withPodSeries(r))
	assert.Mentions(t, errors.New(got),
		`corral_locality_pods{alignment="one_l3"} 1`,
		`corral_locality_pods{alignment="one_node"} 0`,
		`corral_locality_pods{alignment="multi_node"} 1`,
		`corral_locality_spanned_caches 3`,
		`corral_locality_changes_total{kind="widen"} 5`,
		`corral_locality_changes_total{kind="narrow"} 4`,
		`corral_locality_changes_total{kind="move_in_node"} 3`,
		`corral_locality_changes_total{kind="move_across_nodes"} 2`,
		`corral_locality_waiting_seconds_total 1.5`)
	assert.Equal(t, "names a pod", strings.Contains(got, "tenant"), false)
}

func TestValues(t *testing.T) {
	got := scrapeOf(t, observed(knownReport()))
	for want := range strings.Lines(`corral_connected 1
corral_mode{mode="active"} 1
corral_mode{mode="standby"} 0
corral_config_valid 0
corral_config_reloads_total{result="accepted"} 4
corral_config_reloads_total{result="rejected"} 2
corral_drift_repairs_total{setting="cpus"} 7
corral_drift_repairs_total{setting="mems"} 1
corral_drift_repairs_total{setting="quota"} 3
corral_contested_cgroups 5
corral_failing_cgroups 6
corral_pool_containers{pool="rt"} 4
corral_pool_cpus{numa_node="0",pool="rt",type="exclusive"} 4
corral_pool_cpus{numa_node="1",pool="shared",type="shared"} 2
corral_pool_free_cpus{numa_node="0",pool="rt"} 2
corral_pool_free_cpus{numa_node="1",pool="rt"} 1
corral_pool_requested_cpus{pool="shared"} 3.5
corral_pool_excess_cpus{pool="shared"} 0.5
corral_pool_largest_request_cpus{pool="rt",span="any"} 3
corral_pool_largest_request_cpus{pool="rt",span="one_node"} 2
corral_grants{alignment="one_l3"} 2
corral_grants{alignment="one_node"} 1
corral_grants{alignment="multi_node"} 1
corral_waiting_containers 1
corral_unverified_containers 1
corral_unrestartable_containers 1
corral_untuned_containers 1
corral_refusals_total{reason="numa"} 1
corral_refusals_total{reason="no-room"} 0
corral_colocation_lendable_cpus 3
corral_colocation_used_cpus{by="services"} 1.25
corral_colocation_used_cpus{by="batch"} 0.5
corral_colocation_batch_limit_cpus 0.7
corral_colocation_offered_cpus 0.75
corral_colocation_offered_memory_bytes 4096
corral_colocation_evictions_total{reason="memory"} 2
corral_colocation_evictions_total{reason="starvation"} 0
corral_colocation_unsupported_settings 1
corral_hook_failures_total 1
corral_hook_duration_seconds_bucket{hook="create",le="0.0002"} 1
corral_hook_duration_seconds_count{hook="create"} 2
`) {
		if !strings.Contains(got, "\n"+want) {
			t.Errorf("missing: %s", want)
		}
	}
}

func TestLint(t *testing.T) {
	scraped := scrapeOf(t, withPodSeries(tenantsReport()))
	problems, err := promlint.New(strings.NewReader(scraped)).Lint()
	assert.OK(t, err)
	if len(problems) > 0 {
		t.Error(problems)
	}
}

func TestPodsAddNoSeries(t *testing.T) {
	r := knownReport()
	m := observed(r)
	before := series(scrapeOf(t, m))
	for i := range 500 {
		name := fmt.Sprint("pod-", i)
		r.Containers = append(r.Containers, status.Container{
			Namespace: name, Pod: name, Name: name, Pool: name, Waiting: name, Exclusive: i%2 == 0,
		})
		r.Refusals = append(r.Refusals, status.Refusal{Pod: name})
		r.Warnings = append(r.Warnings, name)
		m.Observe("create", time.Millisecond, refusal(name))
		m.Observe("create", time.Millisecond, errors.New(name))
	}
	if after := series(scrapeOf(t, m)); !slices.Equal(before, after) {
		t.Errorf("%d series became %d", len(before), len(after))
	}
}

// tenantsReport has the word "secret" in every name that a pod's author chooses.
func tenantsReport() *status.Report {
	db := status.Container{
		Namespace: "secret-team", Pod: "secret-db", Name: "secret-app", PodUID: "secret-uid", ID: "secret-id",
		State: status.Running, Pool: "rt", Exclusive: true, NUMANodes: bitset.Of(0, 1),
		CPUs: bitset.Of(0, 1, 2, 8), ExclusiveCPUs: bitset.Of(1, 2, 8),
		RestartRefusal: &status.RestartRefusal{Message: "secret-message"},
	}
	stopped := db
	stopped.Name = "secret-init"
	stopped.State = status.Held
	web := status.Container{Namespace: "secret-team", Pod: "secret-web", State: status.Running, Waiting: "secret-cause"}
	r := knownReport()
	r.Containers = []status.Container{db, stopped, web}
	r.Refusals = []status.Refusal{{Namespace: "secret-team", Pod: "secret-big"}}
	r.Placements = []status.Placement{{Name: db.FullName()}}
	return r
}

func namingTenants(scraped string) string {
	return strings.Join(regexp.MustCompile(`.*secret.*`).FindAllString(scraped, -1), "\n")
}

func TestOnlyPodSeriesNamePods(t *testing.T) {
	r := tenantsReport()
	assert.Equal(t, "by default", namingTenants(scrapeOf(t, observed(r))), "")
	assert.Equal(t, "with pod series", namingTenants(scrapeOf(t, withPodSeries(r))),
		`corral_container_exclusive_cpus{container="secret-app",cpus="1-2,8",namespace="secret-team",`+
			`numa_nodes="0-1",pod="secret-db",pool="rt"} 3`)
	r.Mode = status.DryRun
	assert.Equal(t, "in a dry run", namingTenants(scrapeOf(t, withPodSeries(r))), "")
}

func TestSeriesFollowThePoolsAndTheMachine(t *testing.T) {
	r := knownReport()
	m := observed(r)
	scrapeOf(t, m)
	r.Pools = r.Pools[:1]
	r.Machine.Nodes = nil
	got := scrapeOf(t, m)
	if strings.Contains(got, `"rt"`) {
		t.Errorf("the pool that has gone still has series:\n%s", got)
	}
	if !strings.Contains(got, `corral_pool_cpus{numa_node="none",pool="shared",type="shared"} 3`) {
		t.Errorf("the CPUs without a NUMA node are not counted:\n%s", got)
	}
}

func TestNodeThatStandsBackShowsNoFreeCPUs(t *testing.T) {
	r := knownReport()
	r.Mode = status.StandingBack
	scraped := scrapeOf(t, observed(r))
	if !strings.Contains(scraped, `corral_mode{mode="standing-back"} 1`) || strings.Contains(scraped, "corral_pool_") {
		t.Errorf("got:\n%s", scraped)
	}
}

func TestTextFormat(t *testing.T) {
	r := knownReport()
	r.Pools[0].Name = "a\"b\\c\nd"
	got := scrapeOf(t, observed(r))
	for _, want := range []string{
		`corral_pool_containers{pool="a\"b\\c\nd"} 2`,
		`# TYPE corral_hook_duration_seconds histogram
corral_hook_duration_seconds_bucket{hook="create",le="5e-05"} 0`,
		`corral_hook_duration_seconds_bucket{hook="update",le="0.5"} 0
corral_hook_duration_seconds_bucket{hook="update",le="1"} 1
corral_hook_duration_seconds_bucket{hook="update",le="2"} 1
corral_hook_duration_seconds_bucket{hook="update",le="+Inf"} 1
corral_hook_duration_seconds_sum{hook="update"} 1`,
		"# TYPE process_start_time_seconds gauge",
		"# TYPE process_cpu_seconds_total counter",
		"# TYPE process_resident_memory_bytes gauge",
	} {
		if !strings.Contains(got, "\n"+want+"\n") {
			t.Errorf("missing: %s", want)
		}
	}
}

func TestScrapesBeyondTheLimitAreRefused(t *testing.T) {
	var handler http.Handler
	var codes []int
	get := func() {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		codes = append(codes, response.Code)
	}
	handler = New(func() *status.Report {
		if len(codes) == 0 {
			get() // while the one before is under way
		}
		return knownReport()
	}, Options{}).Handler()
	get()
	get()
	if want := []int{503, 200, 200, 200, 200, 200}; !slices.Equal(codes, want) {
		t.Errorf("got %v, want %v", codes, want)
	}
}
