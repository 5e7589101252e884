package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	goruntime "runtime"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/corral-nri/corral/internal/kube/extender"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/fleet"
)

// fillNodes returns nodes of 112 CPUs, from empty to full.
func fillNodes() []*fleet.Node {
	const kinds = 100
	var nodes []*fleet.Node
	random := rand.New(rand.NewPCG(1, 1))
	m := example.Generate(smallMachine)
	for kind := range kinds {
		n := fleet.NewNode("", m, fleet.PoolFiles[kind%len(fleet.PoolFiles)])
		for i := range kind {
			pod := fleet.RandomPod(random, "")
			pod.UID = types.UID(strconv.Itoa(i))
			pod.Namespace = strconv.Itoa(i % 4)
			if n.WouldTake(pod) == nil {
				for n.Admit(pod); n.Starting(); {
					if running := n.Step(random); running != nil {
						n.Pods[string(pod.UID)] = running
					}
				}
			}
		}
		nodes = append(nodes, n)
	}
	return nodes
}

// A scheduled cluster has as many copies of each of those.
type scheduled struct {
	routes http.Handler
	nodes  []string
	random *rand.Rand

	prepared time.Duration // how long its views took to build

	calls, bytes, accepted uint64
}

func newScheduled(kinds []*fleet.Node, size int) *scheduled {
	e := &extender.Extender{Cluster: extender.NewCluster(all.Sources, func(*corev1.Pod) string { return "" })}
	s := &scheduled{routes: e.Routes()}
	s.rewind()
	for _, n := range kinds {
		for range size / len(kinds) {
			name := "node-" + strconv.Itoa(len(s.nodes))
			state := n.State()
			for i := range state.Holdings {
				state.Holdings[i].PodUID = name + "/" + state.Holdings[i].PodUID
			}
			e.SetState(name, state)
			for uid, pod := range n.Pods {
				own := *pod
				own.UID = types.UID(name + "/" + uid)
				own.Spec.NodeName = name
				own.Status.ContainerStatuses = append(own.Status.InitContainerStatuses, own.Status.ContainerStatuses...)
				e.SetPod(&own)
			}
			s.nodes = append(s.nodes, name)
		}
	}
	began := time.Now()
	e.Prepare() // as the server does once it has read the cluster
	s.prepared = time.Since(began)
	return s
}

// rewind makes the same pods come again, under new UIDs.
func (s *scheduled) rewind() { s.random = rand.New(rand.NewPCG(2, 2)) }

// schedule filters and scores a new pod that asks for exclusive CPUs, through the routes.
func (s *scheduled) schedule() (took time.Duration, err error) {
	pod := fleet.RandomPod(s.random, "")
	for len(pod.Annotations) == 0 {
		pod = fleet.RandomPod(s.random, "")
	}
	s.calls++
	pod.UID = types.UID(fmt.Sprint("new-", s.calls))
	pod.Namespace = "0"
	filtered := extenderv1.ExtenderFilterResult{NodeNames: &s.nodes}
	for _, verb := range []string{"/filter", "/prioritize"} {
		body, _ := json.Marshal(extenderv1.ExtenderArgs{Pod: pod, NodeNames: filtered.NodeNames}) // cannot fail
		w := httptest.NewRecorder()
		request := httptest.NewRequest(http.MethodPost, verb, bytes.NewReader(body))
		var before, after goruntime.MemStats
		goruntime.ReadMemStats(&before)
		began := time.Now()
		s.routes.ServeHTTP(w, request)
		took += time.Since(began)
		goruntime.ReadMemStats(&after)
		s.bytes += after.TotalAlloc - before.TotalAlloc
		if w.Code != http.StatusOK {
			return 0, errors.New(w.Body.String())
		} else if verb == "/filter" {
			filtered = extenderv1.ExtenderFilterResult{}
			err = json.Unmarshal(w.Body.Bytes(), &filtered)
		}
	}
	s.accepted += uint64(len(*filtered.NodeNames))
	return took, err
}

func benchExtender(*setup) error {
	const starts = 5
	const rounds = 60
	kinds := fillNodes()
	var large *scheduled
	afterStart := func() (time.Duration, error) {
		large = newScheduled(kinds, 5000)
		return large.schedule()
	}
	again := func() (time.Duration, error) {
		large.rewind()
		return large.schedule()
	}
	first, err := interleave(starts, afterStart, again)
	if err != nil {
		return err
	}
	small := newScheduled(kinds, 500)
	large.rewind()
	large.bytes = 0
	large.accepted = 0
	times, err := interleave(rounds, large.schedule, small.schedule)
	if err != nil {
		return err
	}
	times.print("filter and score, 5,000 nodes", "500 nodes", 12)
	tries := uint64(rounds * len(large.nodes))
	each := median(times.figures) / time.Duration(len(large.nodes))
	kib := float64(large.bytes/tries) / 1024
	fmt.Printf("    a node: %v, target at most 50µs: %s; %.1f KiB, target at most 20: %s; %d%% accept\n",
		each.Round(100*time.Nanosecond), verdict(each <= 50*time.Microsecond),
		kib, verdict(kib <= 20), 100*large.accepted/tries)
	first.print("the first call after a start, 5,000 nodes", "a later one", 2)
	fmt.Printf("    building the nodes' views ahead of it: %v\n", large.prepared.Round(time.Millisecond))
	return nil
}
