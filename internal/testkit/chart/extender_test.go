package chart

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestOnlyTheAccountInUseGetsTheExtendersRights(t *testing.T) {
	const mine = "subjects: [{kind: User, name: mine}]"
	for extender, want := range map[string][]string{
		"":                               {"system:kube-scheduler"},
		"scheduler: {image: k}":          {"corral-extender"},
		mine:                             {"mine"},
		"scheduler: {image: k}, " + mine: {"mine", "corral-extender"},
	} {
		objects := render(t, "{power: {enabled: true, nodeConfigs: true}, extender: {enabled: true, "+extender+"}}")
		for _, name := range []string{
			"ClusterRoleBinding/corral-extender", "ClusterRoleBinding/corral-power", "RoleBinding/corral-power",
		} {
			var got []string
			for _, subject := range get[rbacv1.RoleBinding](t, objects, name).Subjects {
				got = append(got, subject.Name)
			}
			assert.Equal(t, name+" with "+extender, got, want)
		}
	}
}

func TestTheSecondSchedulerLivesByItsExtender(t *testing.T) {
	objects := render(t, "extender: {enabled: true, scheduler: {image: k}}", "--kube-version=1.30.0")
	pod := get[appsv1.Deployment](t, objects, "Deployment/corral-extender").Spec.Template.Spec
	extender := pod.InitContainers[0]
	scheduler := pod.Containers[0]
	assert.Equal(t, "the scheduler's liveness", scheduler.LivenessProbe.HTTPGet, extender.LivenessProbe.HTTPGet)
	assert.Equal(t, "its readiness", scheduler.ReadinessProbe.HTTPGet.Path, "/healthz")
	objects.mentions(t, "ConfigMap/corral-extender", "preemptVerb: preempt")
}
