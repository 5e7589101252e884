package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"crypto/sha256"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/status"
)

// mostPosted bounds the events that wait for the API server.
const mostPosted = 256

// post queues a notice that no report tells of.
func (a *agent) post(n notice) {
	select {
	case a.outbox <- n:
		a.loops.Wake()
	default:
		logrus.WithField("reason", n.reason).Warn(n.message)
	}
}

// A recorder makes an event of each notice.
type recorder struct {
	agent    *agent
	recorded map[notice]bool // of the notices that still stand
	pools    poolFile
}

func newRecorder(a *agent) *recorder {
	return &recorder{agent: a, recorded: map[notice]bool{}}
}

func (r *recorder) reconcile(ctx context.Context) error {
	if err := r.emptyOutbox(ctx); err != nil {
		return err
	}
	a := r.agent
	node := a.node()
	report := a.report.Load()
	if node == nil || report == nil {
		return nil
	}
	standing := notices(report, node)
	if a.poolsMissing() {
		standing = append(standing, notice{
			about:   client.AboutNode(node),
			warning: true,
			reason:  poolsMissing,
			message: fmt.Sprintf("There is no ConfigMap %s; corral keeps the pools that it has, if any", a.Pools),
		})
	}
	if why := a.whyNoResizes(r.pools.read(report.Config.File)); why != "" && report.Mode == status.Active {
		standing = append(standing, ignoredResizes(a.pods.All(), why)...)
	}
	return r.recordNew(ctx, standing)
}

func (r *recorder) emptyOutbox(ctx context.Context) error {
	for len(r.agent.outbox) > 0 {
		n := <-r.agent.outbox
		if err := r.record(ctx, n); err != nil {
			r.agent.post(n)
			return errors.New("the API server does not take them")
		}
	}
	return nil
}

// recordNew records each notice once, and forgets those that no longer stand.
func (r *recorder) recordNew(ctx context.Context, standing []notice) error {
	current := make(map[notice]bool, len(standing))
	for _, n := range standing {
		current[n] = true
		if r.recorded[n] {
			continue
		}
		if err := r.record(ctx, n); err != nil {
			return err
		}
		r.recorded[n] = true
	}
	r.recorded = current
	return nil
}

func (r *recorder) record(ctx context.Context, n notice) error {
	event := n.event(r.agent.Node)
	_, err := r.agent.api.Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
	// Its namespace may be ending, or its pod none of Kubernetes'.
	if isRejection(err) || apierrors.IsAlreadyExists(err) {
		logrus.WithError(err).Debug("dropped an event")
		return nil
	}
	if err == nil {
		r.agent.events.Add(1, "reason", event.Reason)
	}
	return err
}

// isRejection reports whether the API server would give the same write the same answer again.
func isRejection(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err)
}

func (n notice) event(host string) *corev1.Event {
	now := metav1.Now()
	e := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: n.eventName(), Namespace: n.about.Namespace},
		InvolvedObject: n.about,
		Type:           corev1.EventTypeNormal,
		Reason:         string(n.reason),
		Message:        fmt.Sprintf("%.*s", longestMessage, n.message),
		Source:         corev1.EventSource{Component: "corral", Host: host},
		Count:          1,
		FirstTimestamp: now,
		LastTimestamp:  now,
	}
	if n.warning {
		e.Type = corev1.EventTypeWarning
	}
	if e.Namespace == "" {
		e.Namespace = metav1.NamespaceDefault
	}
	return e
}

// eventName goes by the content, so that an agent that restarts repeats nothing.
func (n notice) eventName() string {
	subject := strings.TrimRight(fmt.Sprintf("%.200s", n.about.Name), ".-")
	digest := sha256.Sum256(fmt.Append(nil, n))
	return fmt.Sprintf("%s.%.8x", subject, digest)
}
