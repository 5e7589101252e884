package uninstall

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/podspec"
)

const nodeTimeout = 3 * time.Minute

// release runs `corral release` beside a daemon. Marked pods first get a stand-in, since a daemon that has
// released no longer passes the runtime's check.
func (u *uninstaller) release(ctx context.Context, daemon *corev1.Pod, marked bool) error {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	var standInErr error
	if marked {
		standInErr = u.startStandIn(ctx, daemon)
	}
	if err := u.runRelease(ctx, daemon); err != nil {
		return errors.Join(standInErr, err)
	}
	logrus.WithField("node", daemon.Spec.NodeName).Info("released")
	removeErr := u.removeEndedStandIns(ctx, daemon.Spec.NodeName)
	return errors.Join(standInErr, removeErr)
}

func (u *uninstaller) startStandIn(ctx context.Context, daemon *corev1.Pod) error {
	node, err := u.api.Nodes().Get(ctx, daemon.Spec.NodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pod, err := u.api.Pods(u.Namespace).Create(ctx, standInPod(daemon, node), metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("the stand-in: %w", err)
	}
	pod, err = u.await(ctx, pod, func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodPending })
	if err == nil && pod.Status.Phase == corev1.PodFailed {
		return fmt.Errorf("the stand-in: %s", whyFailed(pod))
	}
	return err
}

func (u *uninstaller) runRelease(ctx context.Context, daemon *corev1.Pod) error {
	pods := u.api.Pods(u.Namespace)
	pod, err := pods.Create(ctx, releasePod(daemon), metav1.CreateOptions{})
	if err != nil {
		return err
	}
	pod, err = u.await(ctx, pod, podspec.Ended)
	if err == nil && pod.Status.Phase == corev1.PodFailed {
		err = errors.New(whyFailed(pod))
	}
	deleteErr := pods.Delete(context.WithoutCancel(ctx), pod.Name, metav1.DeleteOptions{})
	return errors.Join(err, deleteErr)
}

// removeEndedStandIns clears away one that has found nothing to do, and those of earlier uninstalls.
func (u *uninstaller) removeEndedStandIns(ctx context.Context, node string) error {
	pods := u.api.Pods(u.Namespace)
	standIns, err := pods.List(ctx, client.Selector{
		Fields: client.OnNode(node),
		Labels: componentLabel + "=" + standIn,
	})
	failures := []error{err}
	for _, pod := range standIns {
		if hasFinished(pod) {
			failures = append(failures, pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}))
		} else {
			logrus.WithField("node", node).Infof("pod %s stays until the pods that require corral have ended", pod.Name)
		}
	}
	return errors.Join(failures...)
}

// hasFinished does not wait for the phase, which the kubelet sets only once it has cleaned up.
func hasFinished(pod *corev1.Pod) bool {
	for _, c := range pod.Status.ContainerStatuses {
		ended := c.State.Terminated
		if ended != nil && ended.ExitCode == 0 {
			return true
		}
	}
	return podspec.Ended(pod)
}

// await returns the pod as it last was, also with an error.
func (u *uninstaller) await(ctx context.Context, pod *corev1.Pod, done func(*corev1.Pod) bool) (*corev1.Pod, error) {
	err := wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
		now, err := u.api.Pods(u.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if err == nil {
			pod = now
		}
		return done(pod), nil
	})
	if err != nil {
		return pod, fmt.Errorf("pod %s is still %s after %s", pod.Name, pod.Status.Phase, nodeTimeout)
	}
	return pod, nil
}

func whyFailed(pod *corev1.Pod) string {
	reason := pod.Status.Message
	for _, c := range pod.Status.ContainerStatuses {
		if c.State.Terminated != nil {
			reason += c.State.Terminated.Message
		}
	}
	return strings.TrimSpace(reason)
}
