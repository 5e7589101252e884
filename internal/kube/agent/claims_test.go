package agent

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/kube/agent/dra"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

// A sliceServer is an API server for ResourceSlices. Its watches are silent, so a test gives each step a new keeper.
type sliceServer struct {
	noAPI, gateOff bool
	unregistered   bool // the kubelet has yet to accept the driver

	mu       sync.Mutex
	slices   map[string]resourcev1.ResourceSlice
	requests int
	writes   string
}

func (s *sliceServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.FormValue("sendInitialEvents") != "":
		w.WriteHeader(http.StatusUnprocessableEntity) // the client then lists
	case r.FormValue("watch") != "":
		<-r.Context().Done()
	case strings.HasSuffix(r.URL.Path, "/nodes"):
		_, _ = w.Write([]byte(`{"apiVersion": "v1", "kind": "NodeList", "items": [{"metadata": {"name": "n"}}]}`))
	case s.noAPI:
		w.WriteHeader(http.StatusNotFound)
	default:
		_ = json.NewEncoder(w).Encode(s.answer(r))
	}
}

func (s *sliceServer) answer(r *http.Request) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	if r.Method == http.MethodGet {
		kind := metav1.TypeMeta{APIVersion: "resource.k8s.io/v1", Kind: "ResourceSliceList"}
		return resourcev1.ResourceSliceList{TypeMeta: kind, Items: slices.Collect(maps.Values(s.slices))}
	}
	var slice resourcev1.ResourceSlice
	_ = json.NewDecoder(r.Body).Decode(&slice)
	if s.gateOff {
		slice.Spec.Devices[0].AllowMultipleAllocations = nil
	}
	if r.FormValue("dryRun") != "" {
		return slice
	}
	s.writes += r.Method
	if r.Method == http.MethodDelete {
		delete(s.slices, path.Base(r.URL.Path))
	} else {
		s.slices[slice.Name] = slice
	}
	return slice
}

// An outcome is what a new agent has done after one report.
type outcome struct {
	writes  string
	serving bool // the kubelet
	event   string
}

func (s *sliceServer) keep(t *testing.T, report *status.Report) outcome {
	t.Helper()
	if s.slices == nil {
		s.slices = map[string]resourcev1.ResourceSlice{}
	}
	s.writes = ""
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	api, err := client.New(&rest.Config{Host: server.URL})
	assert.OK(t, err)
	a := &agent{Options: Options{Node: "n"}, api: api, outbox: make(chan notice, 1)}
	a.nodes = api.Nodes().Mirror(t.Context(), client.Watch[*corev1.Node]{})
	for !a.nodes.Synced() {
		time.Sleep(time.Millisecond)
	}
	a.report.Store(report)
	a.heard.Store(true)

	dir, err := os.MkdirTemp("", "dra") //nolint:usetesting // a socket's path has no room for the test's name
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, os.RemoveAll(dir)) })
	assert.OK(t, os.MkdirAll(dir+"/plugins/dra.cpu", 0o700), os.Mkdir(dir+"/plugins_registry", 0o700))
	keeper := &driverKeeper{
		agent:  a,
		plugin: &dra.Plugin{Driver: &dra.Driver{}, KubeletDir: dir},
		slice: dra.Slice{
			API:      api,
			Node:     "n",
			Changed:  func() {},
			IsServed: func() bool { return !s.unregistered },
			Done:     t.Context().Done(),
		},
	}
	defer keeper.plugin.Stop()
	assert.OK(t, keeper.reconcile(t.Context()))

	sockets, err := filepath.Glob(dir + "/plugins_registry/*")
	assert.OK(t, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	done := outcome{writes: s.writes, serving: len(sockets) > 0}
	if len(a.outbox) > 0 {
		done.event = (<-a.outbox).message
	}
	return done
}

func claimReport(mode status.Mode, cpus bitset.Set, claims ...status.Claim) *status.Report {
	group := status.Group{Device: "cpudevnuma000", NUMANode: new(0), CPUs: cpus, ThreadsPerCore: 1}
	pools := []status.Pool{{Groups: []status.Group{group}}}
	return &status.Report{Mode: mode, Connected: true, Pools: pools, Claims: claims}
}

func TestANodeWithoutClaimsLeavesTheDriverAlone(t *testing.T) {
	s := &sliceServer{}
	assert.Equal(t, "the outcome", s.keep(t, &status.Report{Mode: status.Active, Connected: true}), outcome{})
	assert.Equal(t, "the requests", s.requests, 0)
}

func TestANewSliceWaitsForTheKubelet(t *testing.T) {
	s := &sliceServer{unregistered: true}
	assert.Equal(t, "the outcome", s.keep(t, claimReport(status.Active, bitset.Of(1))), outcome{serving: true})
}

func TestTheSliceFollowsThePoolAndOutlastsItsAgent(t *testing.T) {
	s := &sliceServer{}
	two := bitset.Of(2, 3)
	three := bitset.Of(1, 2, 3)
	held := status.Claim{UID: "c-1"}
	for _, step := range []struct {
		name   string
		report *status.Report
		want   outcome
	}{
		{"a first pool", claimReport(status.Active, two), outcome{writes: "POST", serving: true}},
		{"another pod's daemon acts", nil, outcome{}},
		{"a daemon that starts", claimReport(status.Waiting, bitset.Set{}, held), outcome{serving: true}},
		{"the same pool", claimReport(status.Active, two), outcome{serving: true}},
		{"a larger pool", claimReport(status.Active, three), outcome{writes: "PUT", serving: true}},
		{"standing back", claimReport(status.StandingBack, three, held), outcome{writes: "DELETE", serving: true}},
		{"released", claimReport(status.Released, three), outcome{}},
	} {
		assert.Equal(t, step.name, s.keep(t, step.report), step.want)
	}
}

func TestAnObstacleIsAnEventAndNothingIsPublished(t *testing.T) {
	peers := map[string]resourcev1.ResourceSlice{"peer": {ObjectMeta: metav1.ObjectMeta{Name: "peer"}}}
	for obstacle, s := range map[dra.Obstacle]*sliceServer{
		dra.NoAPI:       {noAPI: true},
		dra.GateOff:     {gateOff: true},
		dra.OtherDriver: {slices: peers},
	} {
		got := s.keep(t, claimReport(status.Active, bitset.Of(1)))
		assert.Equal(t, "the outcome", got, outcome{event: "corral offers no CPUs to claims: " + obstacle.Error()})
	}
}

func TestOnlyAClaimWithoutPodOrContainerIsUnused(t *testing.T) {
	pods := []*corev1.Pod{
		{ObjectMeta: metav1.ObjectMeta{UID: "pending"}},
		{ObjectMeta: metav1.ObjectMeta{UID: "done"}, Status: corev1.PodStatus{Phase: corev1.PodSucceeded}},
	}
	claims := []status.Claim{
		{PodUIDs: []string{"gone", "done"}},
		{PodUIDs: []string{"done", "pending"}},
		{PodUIDs: []string{"gone"}, Containers: []status.Name{{Name: "stopping"}}},
	}
	assert.Equal(t, "the unused", unusedClaims(claims, pods), claims[:1])
}
