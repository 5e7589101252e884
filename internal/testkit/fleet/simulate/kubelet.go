package main

import (
	"context"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/agent/publish"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/kube/run"
	"github.com/corral-nri/corral/internal/request/volcano"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/testkit/fleet"
)

const mostPods = 110

type cluster struct {
	options
	api    *client.Client
	fail   context.CancelCauseFunc
	nodes  map[string]*kubelet
	mirror *client.Mirror[*corev1.Pod]
}

type kubelet struct {
	sync.Mutex
	*fleet.Node
	milliCPU int64
	ending   []*corev1.Pod
	changed  bool
}

func (c *cluster) must(err error) {
	if err != nil && !apierrors.IsNotFound(err) {
		c.fail(err)
	}
}

func (c *cluster) addNode(ctx context.Context, n *fleet.Node, seed uint64) error {
	k := &kubelet{Node: n, milliCPU: 1000 * int64(n.Report().Machine.Online.Size()), changed: true}
	labels := map[string]string{label: "true", mark.ReadyLabel: "true"}
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels}}
	object.Status.Capacity = corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(k.milliCPU, resource.DecimalSI),
		corev1.ResourceMemory: resource.MustParse("64Gi"),
		corev1.ResourcePods:   *resource.NewQuantity(mostPods, resource.DecimalSI),
	}
	object, err := c.api.Nodes().Create(ctx, object, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	untaint := []byte(`{"spec": {"taints": null}}`)
	if _, err := c.api.Nodes().Patch(ctx, n.Name, types.MergePatchType, untaint, metav1.PatchOptions{}); err != nil {
		return err
	}
	c.nodes[n.Name] = k
	go c.runNode(ctx, k, object, rand.New(rand.NewPCG(2, seed)))
	return nil
}

func (c *cluster) watch(ctx context.Context) {
	c.mirror = c.api.Pods(c.namespace).Mirror(ctx, client.Watch[*corev1.Pod]{Changed: func(before, pod *corev1.Pod) {
		if pod == nil || pod.Spec.NodeName == "" {
			return
		}
		k := c.nodes[pod.Spec.NodeName]
		k.Lock()
		defer k.Unlock()
		if pod.DeletionTimestamp == nil {
			k.Admit(pod)
		} else if before == nil || before.DeletionTimestamp == nil {
			k.ending = append(k.ending, pod)
		}
	}})
}

// runNode lets pods pile up for a while, and then takes some steps of any of them, so that they start out of order.
func (c *cluster) runNode(ctx context.Context, k *kubelet, object *corev1.Node, random *rand.Rand) {
	publisher := publish.Publisher{Client: c.api, Done: ctx.Done(), State: true, Volcano: true, ResourceTopology: true}
	pods := c.api.Pods(c.namespace)
	for ctx.Err() == nil {
		r := k.takeSteps(random)
		for _, pod := range r.started {
			patch, _ := json.Marshal(map[string]corev1.PodStatus{"status": pod.Status}) // cannot fail
			_, err := pods.Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
			c.must(err)
		}
		for _, pod := range r.ended {
			c.must(pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64)}))
		}
		if r.state != nil && c.exact {
			r.state.Object = object
			c.must(publisher.Publish(ctx, r.state))
		}
		run.Sleep(ctx, publish.Pause+time.Duration(random.IntN(3000))*time.Millisecond)
	}
}

// A round is what a kubelet has done, and has yet to tell the API server.
type round struct {
	started, ended []*corev1.Pod
	state          *publish.Node // nil if nothing has changed
}

func (k *kubelet) takeSteps(random *rand.Rand) round {
	k.Lock()
	defer k.Unlock()
	r := round{ended: k.ending}
	k.ending = nil
	for _, pod := range r.ended {
		k.Remove(string(pod.UID))
		k.changed = true
	}
	for steps := 5 + random.IntN(40); steps > 0 && k.Starting(); steps-- {
		if pod := k.Step(random); pod != nil {
			r.started = append(r.started, pod)
		}
		k.changed = true
	}
	if k.changed {
		r.state = &publish.Node{
			Report:   k.Report(),
			Pods:     maps.Clone(k.Pods),
			State:    fit.State{Ready: true},
			Policies: publish.PoliciesOf(config.Default(), volcano.BestEffort),
		}
	}
	k.changed = false
	return r
}
