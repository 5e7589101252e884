//go:build cluster

package suite

import (
	"fmt"
	"net/url"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/test/cluster"
)

// This file stands in for the Prometheus Operator. It lists the pods itself,
// because Debian builds Prometheus without discovery for Kubernetes.

// monitoringObject is a PodMonitor or a PrometheusRule. Decoding is strict, so it has all that the chart may set.
type monitoringObject struct {
	APIVersion, Kind string
	Metadata         object
	Spec             struct {
		JobLabel            string
		Selector            struct{ MatchLabels map[string]string }
		PodMetricsEndpoints []endpoint
		Groups              []ruleGroup
	}
}

type endpoint struct {
	Port, Interval string
	HonorLabels    bool
	Relabelings    []struct {
		Action, Replacement, TargetLabel string
		SourceLabels                     []string
	}
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []struct {
		Alert       string `json:"alert"`
		Expr        string `json:"expr"`
		For         string `json:"for,omitempty"`
		Labels      object `json:"labels"`
		Annotations object `json:"annotations"`
	} `json:"rules"`
}

// monitoringObjects renders what the chart has for the Operator.
func (e *env) monitoringObjects() (objects []monitoringObject) {
	e.t.Helper()
	rendered, err := e.Helm(e.ctx, "template", cluster.Release, e.Chart(), "--namespace", cluster.Namespace,
		"--show-only=templates/monitoring.yaml",
		"--set=monitoring.podMonitor.enabled=true,monitoring.podMonitor.interval=1s,monitoring.prometheusRule.enabled=true")
	e.ok(err)
	for _, document := range strings.Split(rendered, "---\n")[1:] {
		var o monitoringObject
		e.ok(yaml.UnmarshalStrict([]byte(document), &o))
		objects = append(objects, o)
	}
	return objects
}

// startPrometheus scrapes and alerts as the objects say, except that no alert waits before it fires.
func (e *env) startPrometheus(objects []monitoringObject) *cluster.Prometheus {
	e.t.Helper()
	var jobs []object
	var groups []ruleGroup
	for _, o := range objects {
		groups = append(groups, o.Spec.Groups...)
		for _, endpoint := range o.Spec.PodMetricsEndpoints {
			jobs = append(jobs, e.scrapeJob(o, endpoint))
		}
	}
	for _, group := range groups {
		for i := range group.Rules {
			group.Rules[i].For = ""
		}
	}
	rules, err := e.Save(object{"groups": groups}.String())
	e.ok(err)
	config := object{"global": object{"evaluation_interval": "1s"}, "rule_files": []string{rules}, "scrape_configs": jobs}
	prometheus, err := e.StartPrometheus(e.ctx, config.String())
	e.ok(err)
	e.afterwards(func() { e.ok(prometheus.Stop(e.ctx)) })
	return prometheus
}

func (e *env) scrapeJob(monitor monitoringObject, endpoint endpoint) object {
	e.t.Helper()
	var targets []object
	for _, target := range e.targets(monitor, endpoint.Port) {
		targets = append(targets, target.config(monitor.Spec.JobLabel))
	}
	var relabelings []object
	for _, r := range endpoint.Relabelings {
		relabeling := object{"action": r.Action, "source_labels": r.SourceLabels, "target_label": r.TargetLabel}
		if r.Replacement != "" {
			relabeling["replacement"] = r.Replacement
		}
		relabelings = append(relabelings, relabeling)
	}
	return object{
		"job_name":        fmt.Sprint(monitor.Metadata["name"], "/", endpoint.Port),
		"scrape_interval": endpoint.Interval,
		"honor_labels":    endpoint.HonorLabels,
		"static_configs":  targets,
		"relabel_configs": relabelings,
	}
}

// A monitoredPod is the part of a Pod that discovery reads.
type monitoredPod struct {
	Metadata struct {
		Name, DeletionTimestamp string
		Labels                  map[string]string
	}
	Spec struct {
		NodeName   string
		Containers []struct {
			Name  string
			Ports []struct {
				Name          string
				ContainerPort int
			}
		}
	}
	Status struct{ PodIP string }
}

func (e *env) monitoredPods(monitor monitoringObject) (pods []monitoredPod) {
	e.t.Helper()
	var selector []string
	for key, value := range monitor.Spec.Selector.MatchLabels {
		selector = append(selector, key+"="+value)
	}
	var list struct{ Items []monitoredPod }
	e.ok(e.Get(e.ctx, corralPods+"?labelSelector="+url.QueryEscape(strings.Join(selector, ",")), &list))
	for _, p := range list.Items {
		if p.Metadata.DeletionTimestamp == "" && p.Status.PodIP != "" {
			pods = append(pods, p)
		}
	}
	return pods
}

// A scrapeTarget is one port of a pod.
type scrapeTarget struct {
	pod       monitoredPod
	container string
	port      int
}

func (e *env) targets(monitor monitoringObject, portName string) (targets []scrapeTarget) {
	e.t.Helper()
	for _, p := range e.monitoredPods(monitor) {
		for _, c := range p.Spec.Containers {
			for _, port := range c.Ports {
				if port.Name == portName {
					targets = append(targets, scrapeTarget{pod: p, container: c.Name, port: port.ContainerPort})
				}
			}
		}
	}
	return targets
}

// config has the labels that discovery and the Operator give a target.
func (t scrapeTarget) config(jobLabel string) object {
	return object{
		"targets": []string{fmt.Sprint(t.pod.Status.PodIP, ":", t.port)},
		"labels": object{
			"__meta_kubernetes_pod_name":      t.pod.Metadata.Name,
			"__meta_kubernetes_pod_node_name": t.pod.Spec.NodeName,
			"job":                             t.pod.Metadata.Labels[jobLabel],
			"namespace":                       cluster.Namespace,
			"pod":                             t.pod.Metadata.Name,
			"container":                       t.container,
		},
	}
}
