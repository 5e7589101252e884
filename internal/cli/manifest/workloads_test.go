package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/request/volcano"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func custom(group, kind, spec string) string {
	spec = strings.ReplaceAll(spec, "POD", "{"+podSpec+"}")
	return object(kind, "a", "apiVersion: "+group+"/v1, spec: {"+spec+"}")
}

func documents(objects ...string) string { return strings.Join(objects, "\n---\n") }

// checkPlanned wants exactly one warning, or none if that is empty.
func checkPlanned(t *testing.T, file, wantPods, wantWarning string) {
	t.Helper()
	pods, warnings, err := Parse("f", []byte(file))
	assert.OK(t, err)
	assert.Equal(t, file, names(pods), wantPods)
	if len(warnings) != min(len(wantWarning), 1) || !strings.Contains(fmt.Sprint(warnings), wantWarning) {
		t.Errorf("%s: got the warnings %q, want %q", file, warnings, wantWarning)
	}
}

func TestAnyObjectWithAPodTemplate(t *testing.T) {
	for _, c := range []struct{ group, kind, spec, pods string }{
		{"argoproj.io", "Rollout", "replicas: 2, template: POD", "a-0 a-1"},
		{"apps.kruise.io", "DaemonSet", "template: POD", "a"},
		{"serving.knative.dev", "Service", "template: {spec: {containers: [{image: x}]}}", "a-0"},
		{
			"batch.volcano.sh", "Job",
			"tasks: [{name: ps, replicas: 1, template: POD}, {name: w, replicas: 2, template: POD}]",
			"a-ps-0 a-w-0 a-w-1",
		},
		{
			"kubeflow.org", "PyTorchJob",
			"pytorchReplicaSpecs: {Master: {template: POD}, Worker: {replicas: 2, template: POD}}",
			"a-master-0 a-worker-0 a-worker-1",
		},
		{
			"ray.io", "RayCluster",
			"headGroupSpec: {template: POD}, workerGroupSpecs: [{groupName: g, numOfHosts: 2, template: POD}]",
			"a-head-0 a-g-0 a-g-1",
		},
		{
			"jobset.x-k8s.io", "JobSet",
			"replicatedJobs: [{name: j, replicas: 2, template: {spec: {parallelism: 2, template: POD}}}]",
			"a-j-0 a-j-1 a-j-2 a-j-3",
		},
		{
			"leaderworkerset.x-k8s.io", "LeaderWorkerSet",
			"replicas: 2, leaderWorkerTemplate: {size: 2, leaderTemplate: POD, workerTemplate: POD}",
			"a-leader-0 a-leader-1 a-worker-0 a-worker-1",
		},
		{
			"leaderworkerset.x-k8s.io", "LeaderWorkerSet",
			"leaderWorkerTemplate: {size: 2, workerTemplate: POD}",
			"a-worker-0 a-worker-1",
		},
		{"example.com", "Search", "nodeSets: [{name: hot, count: 2, podTemplate: POD}]", "a-hot-0 a-hot-1"},
		{"apiextensions.k8s.io", "CustomResourceDefinition", "template: {spec: {containers: {type: array}}}", ""},
		{"kyverno.io", "Policy", "rules: [{validate: {pattern: {spec: {template: POD}}}}]", ""},
		{"example.com", "Other", "twice: 1, twice: 2", ""},
	} {
		checkPlanned(t, custom(c.group, c.kind, c.spec), c.pods, "")
	}
}

func TestContainersThatAreLeftOutAreWarnedOf(t *testing.T) {
	for _, file := range []string{
		custom("example.com", "Monitor", "containers: [{name: c}]"),
		custom("argoproj.io", "Rollout", "template: {containers: [{name: c}]}"),
		custom("argoproj.io", "Rollout", "workloadRef: {kind: Deployment, name: b}"),
		object("PodTemplate", "a", template),
	} {
		checkPlanned(t, file, "", "f: line 1: skipped containers of the ")
	}
}

func TestVolcanoTaskGivesItsPodsItsPolicy(t *testing.T) {
	const tasks = "tasks: [{name: a, template: POD}, {name: b, topologyPolicy: %s, template: POD}]"
	pods, _, err := Parse("f", []byte(custom(volcanoGroup, "Job", fmt.Sprintf(tasks, "restricted"))))
	assert.OK(t, err)
	assert.Equal(t, "without one", pods[0].Annotations, nil)
	assert.Equal(t, "with one", pods[1].Annotations, map[string]string{volcano.PolicyKey: "restricted"})

	_, _, err = Parse("f", []byte(custom(volcanoGroup, "Job", fmt.Sprintf(tasks, "restrictd"))))
	assert.Mentions(t, err, "spec.tasks[1].topologyPolicy", `did you mean "restricted"?`)
}

func TestDumpCountsEachPodOnce(t *testing.T) {
	const oneReplica = "spec: {" + template + "}"
	owned := func(kind, name, ownerKind, owner, rest string) string {
		return object(kind, fmt.Sprintf("%s, ownerReferences: [{kind: %s, name: %s}]", name, ownerKind, owner), rest)
	}
	deployment := object("Deployment", "a", oneReplica)
	replicaSet := owned("ReplicaSet", "a-5f", "Deployment", "a", oneReplica)
	oldReplicaSet := owned("ReplicaSet", "a-4e", "Deployment", "a", "spec: {replicas: 0, "+template+"}")
	pod := owned("Pod", "a-5f-x", "ReplicaSet", "a-5f", podSpec)
	job := func(status string) string {
		return object("Job", "j", oneReplica+`, status: {conditions: [{type: Complete, status: "`+status+`"}]}`)
	}
	inPhase := func(phase string) string { return object("Pod", phase, podSpec+", status: {phase: "+phase+"}") }
	for _, c := range []struct{ file, pods string }{
		{documents(pod, replicaSet, oldReplicaSet, deployment), "a-0"},
		{documents(pod, deployment), "a-0"},
		{documents(pod, custom("argoproj.io", "Rollout", template)), "a-0"},
		{pod, "a-5f-x"},
		{documents(inPhase("Succeeded"), inPhase("Failed"), inPhase("Pending"), inPhase("Running")), "Pending Running"},
		{job("True"), ""},
		{job("False"), "j-0"},
		{documents(object("Pod", "driver", podSpec), owned("Pod", "x", "Pod", "driver", podSpec)), "driver x"},
		{documents(owned("Job", "a", "Job", "b", oneReplica), owned("Job", "b", "Job", "a", oneReplica)), "a-0 b-0"},
		{
			documents(
				custom("leaderworkerset.x-k8s.io", "LeaderWorkerSet", "leaderWorkerTemplate: {workerTemplate: POD}"),
				owned("Pod", "a-0-1, labels: {leaderworkerset.sigs.k8s.io/name: a}", "StatefulSet", "a-0", podSpec)),
			"a-worker-0",
		},
	} {
		checkPlanned(t, c.file, c.pods, "")
	}
}

func TestMadeUpNamesNeverClash(t *testing.T) {
	of := func(kind string) string { return object(kind, "a", "spec: {"+template+"}") }
	generated := "{kind: Pod, metadata: {generateName: a-}, " + podSpec + "}"
	for file, want := range map[string]string{
		documents(of("Deployment"), of("StatefulSet"), of("Job")):   "a-deployment-0 a-0 a-job-0",
		documents(of("DaemonSet"), object("Pod", "a", podSpec)):     "a-daemonset a",
		documents(of("Deployment"), object("Pod", "a-0", podSpec)):  "a-deployment-0 a-0",
		documents(of("Job"), custom(volcanoGroup, "Job", template)): "a-0 a-job-0",
		documents(generated, generated, generated):                  "a a-pod a-pod-2",
	} {
		checkPlanned(t, file, want, "")
	}
}

func TestRequestOutsideTheTemplateIsWarnedOf(t *testing.T) {
	const (
		asks   = "annotations: {corral.nri.io/pod: rt}"
		inside = "template: {metadata: {" + asks + "}, " + podSpec + "}"
		want   = `has the annotation "corral.nri.io/pod" outside its pod template`
	)
	checkPlanned(t, object("Deployment", "a, "+asks, "spec: {"+template+"}"), "a-0", want)
	checkPlanned(t, object("Deployment", "a, "+asks, "spec: {"+inside+"}"), "a-0", "")
	checkPlanned(t, object("Pod", "a, "+asks, podSpec), "a", "")
	jobTemplate := "spec: {jobTemplate: {metadata: {" + asks + "}, spec: {" + template + "}}}"
	checkPlanned(t, object("CronJob", "a", jobTemplate), "a-0", want)
	labelled := object("Rollout", "a, labels: {koordinator.sh/qosClass: LSR}", "spec: {"+template+"}")
	checkPlanned(t, labelled, "a-0", `has the label "koordinator.sh/qosClass" outside`)
}

func TestAffinity(t *testing.T) {
	const required = "affinity: {nodeAffinity: " +
		"{requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [%s]}}}"
	terms := func(expressions ...string) string {
		return fmt.Sprintf(required, "{matchExpressions: ["+strings.Join(expressions, "]}, {matchExpressions: [")+"]}")
	}
	podWith := func(spec string) []byte {
		return []byte(object("Pod", "p", "spec: {containers: [{name: c}], "+spec+"}"))
	}
	const hasRole, hasGPU = "{key: role, operator: Exists}", "{key: gpu, operator: Exists}"
	for spec, want := range map[string]bool{
		"nodeSelector: {role: db}":                                                                true,
		"nodeSelector: {role: db, gpu: ''}":                                                       false,
		terms("{key: role, operator: In, values: [web, db]}"):                                     true,
		terms("{key: role, operator: NotIn, values: [db]}"):                                       false,
		terms("{key: gpu, operator: NotIn, values: [a]}"):                                         true,
		terms("{key: role, operator: DoesNotExist}"):                                              false,
		terms("{key: cores, operator: Gt, values: ['9']}"):                                        true,
		terms("{key: cores, operator: Lt, values: ['10']}"):                                       false,
		terms(hasGPU, hasRole):                                                                    true,
		terms(hasGPU + ", " + hasRole):                                                            false,
		terms(hasGPU, ""):                                                                         false,
		"nodeSelector: {role: web}, " + terms(hasRole):                                            false,
		fmt.Sprintf(required, "{matchFields: [{key: metadata.name, operator: In, values: [n]}]}"): true,
	} {
		pods, _, err := Parse("f", podWith(spec))
		assert.OK(t, err)
		assert.Equal(t, spec, pods[0].Affinity.Allows(map[string]string{"role": "db", "cores": "10"}), want)
	}
	for spec, want := range map[string]string{
		terms("{key: a, operator: Exist}"):           `did you mean "Exists"?`,
		terms("{key: a}"):                            "needs a key and an operator",
		terms("{key: a, operator: In}"):              "needs values",
		terms("{key: a, operator: Gt, values: [x]}"): "a whole number",
		terms(""): "matches no node",
	} {
		_, _, err := Parse("f", podWith(spec))
		assert.Mentions(t, err, want)
	}
}

func TestWhatReplicasRepeatIsBounded(t *testing.T) {
	variables := strings.Repeat("{name: A}, ", MaxEntries/MaxPods+1)
	spec := fmt.Sprintf("spec: {replicas: %d, template: {spec: {containers: [{name: c, env: [%s]}]}}}", MaxPods, variables)
	_, _, err := Parse("f", []byte(object("Deployment", "a", spec)))
	assert.Mentions(t, err, "more than 2000000 labels, annotations and variables")

	const most = "replicas: 2147483647"
	_, _, err = Parse("f", []byte(custom("a.io", "B", most+", c: {"+most+", d: {"+most+", template: POD}}")))
	assert.Mentions(t, err, "more than 10000 pods")
}

func TestFolderIsReadWithItsSubfolders(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{
		"a/b/deep.yaml":        object("Pod", "deep", podSpec),
		"a/kustomization.yaml": "resources: [b/deep.yaml]",
		".git/hidden.yaml":     object("Pod", "hidden", podSpec),
		"top.yaml":             object("Pod", "top, namespace: own", podSpec),
	} {
		path := filepath.Join(folder, name)
		assert.OK(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
	}
	assert.OK(t, os.Symlink(folder, filepath.Join(folder, "loop")))
	pods, warnings, err := Load([]string{folder}, nil, Options{Namespace: "shop"})
	assert.OK(t, err)
	assert.Equal(t, "the pods", names(pods), "deep top")
	assert.Equal(t, "their namespaces", []string{pods[0].Namespace, pods[1].Namespace}, []string{"shop", "own"})
	assert.Mentions(t, fmt.Errorf("%s", warnings), "loop: skipped a link to a folder")
}

func TestEmptyManifestIsWarnedOf(t *testing.T) {
	checkPlanned(t, "---\n# nothing\n", "", "f: it is empty")
}

func TestTemplatesSideBySideTakeLinearWork(t *testing.T) {
	allocations := func(templates int) float64 {
		var spec strings.Builder
		for i := range templates {
			fmt.Fprintf(&spec, "template%d: POD, ", i)
		}
		file := []byte(custom("example.com", "Wide", spec.String()))
		return testing.AllocsPerRun(1, func() {
			pods, _, err := Parse("f", file)
			assert.OK(t, err)
			assert.Equal(t, "the pods", len(pods), templates)
		})
	}
	if ratio := allocations(500) / allocations(50); ratio > 12 {
		t.Errorf("ten times the templates take %.0f times the allocations", ratio)
	}
}
