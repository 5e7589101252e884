// Package uninstall runs `corral release` on every node, before the chart is removed.
package uninstall

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/corral-nri/corral/internal/kube/api"
	"github.com/corral-nri/corral/internal/kube/podspec"
)

const (
	nodesAtOnce = 100
	nodeTimeout = 3 * time.Minute
)

// Release runs a pod beside each of the daemon's pods, which the selector finds.
func Release(ctx context.Context, client *api.Client, namespace, selector string) error {
	pods := client.Pods(namespace)
	var daemons corev1.PodList
	if err := pods.GetClient().Get().Namespace(namespace).Resource("pods").Param("labelSelector", selector).Do(ctx).Into(&daemons); err != nil {
		return err
	}
	var releases sync.WaitGroup
	slots, failures := make(chan struct{}, nodesAtOnce), make([]error, len(daemons.Items))
	for i, daemon := range daemons.Items {
		if daemon.Status.Phase != corev1.PodRunning {
			logrus.WithField("node", daemon.Spec.NodeName).Warn("corral does not run there, so it is passed over")
			continue
		}
		slots <- struct{}{}
		releases.Go(func() {
			defer func() { <-slots }()
			if err := run(ctx, pods, releasePod(&daemon)); err != nil {
				failures[i] = fmt.Errorf("node %s: %w", daemon.Spec.NodeName, err)
			} else {
				logrus.WithField("node", daemon.Spec.NodeName).Info("released")
			}
		})
	}
	releases.Wait()
	return errors.Join(failures...)
}

// releasePod has the daemon's mounts, so it can do the work itself if the daemon is down.
func releasePod(daemon *corev1.Pod) *corev1.Pod {
	spec := daemon.Spec.DeepCopy()
	c := spec.Containers[0]
	flags := slices.DeleteFunc(c.Args, func(arg string) bool { return !namesPath.MatchString(arg) })
	spec.Containers = []corev1.Container{{
		Name: "release", Image: c.Image, ImagePullPolicy: c.ImagePullPolicy, Command: []string{"corral", "release"}, Args: flags,
		VolumeMounts: c.VolumeMounts, SecurityContext: c.SecurityContext, TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}}
	spec.InitContainers, spec.EphemeralContainers, spec.RestartPolicy = nil, nil, corev1.RestartPolicyNever
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "corral-release-", Annotations: daemon.Annotations}, Spec: *spec}
}

var namesPath = regexp.MustCompile(`^--(host-root|state-dir|nri-socket)=`)

func run(ctx context.Context, pods api.Resource[corev1.Pod, *corev1.Pod], pod *corev1.Pod) error {
	pod, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, time.Second, nodeTimeout, false, func(ctx context.Context) (bool, error) {
		if now, err := pods.Get(ctx, pod.Name, metav1.GetOptions{}); err == nil {
			pod = now
		}
		return podspec.Ended(pod), nil
	})
	if err != nil {
		err = fmt.Errorf("no answer within %s; if the node is down, uninstall with --no-hooks", nodeTimeout)
	} else if pod.Status.Phase != corev1.PodSucceeded {
		reason := pod.Status.Message
		for _, c := range pod.Status.ContainerStatuses {
			if c.State.Terminated != nil {
				reason += c.State.Terminated.Message
			}
		}
		err = errors.New(reason)
	}
	return errors.Join(err, pods.Delete(context.WithoutCancel(ctx), pod.Name, metav1.DeleteOptions{}))
}
