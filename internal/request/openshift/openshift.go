// Package openshift translates the annotations of CRI-O's hooks, which pods written for OpenShift have.
package openshift

import (
	"fmt"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/internal/workload/crio"
)

// Source pins and tunes the containers that CRI-O's hooks would act on. It resolves a pod alike on every runtime,
// since only a node knows its own. A node with CRI-O then leaves the tuning to the hooks.
var Source = request.Source{
	Dialect:    config.OpenShift,
	Runtime:    "CRI-O",
	Sign:       sign,
	Read:       read,
	ReadLaunch: readLaunch,
	Check:      check,
}

func sign(_ *config.Config, pod *workload.Pod) string {
	if pod.CRIO.Tunes() {
		return "" // its annotations have their effect without the dialect
	}
	first := ""
	for key, value := range pod.Annotations {
		if crio.Parse(key, value).IsOn() && (first == "" || key < first) {
			first = key
		}
	}
	return strings.Clone(first)
}

type reading struct {
	pod   crio.Pod
	notes []string
}

// settingsOf reads a pod's annotations, unless its node has.
func settingsOf(pod *workload.Pod) crio.Pod {
	if pod.CRIO.Tunes() {
		return pod.CRIO
	}
	return crio.Read(pod.Annotations)
}

func read(_ *config.Config, pod *workload.Pod) (request.Reading, error) {
	settings := settingsOf(pod)
	if settings.PastLimit {
		return nil, errPastLimit
	}
	notes := notesOn(pod, &settings)
	if notes == nil && !settings.Tunes() {
		return nil, nil
	}
	return &reading{pod: settings, notes: notes}, nil
}

func (r *reading) Apply(d *request.Draft) error {
	d.QoS.AddUnsupported(r.notes)
	settings := settingsFor(d, &r.pod)
	if settings == nil {
		r.notePassedOver(d)
		return nil
	}
	if err := pin(d, settings[0]); err != nil {
		return err
	}
	for _, s := range settings {
		if err := apply(d, s); err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) notePassedOver(d *request.Draft) {
	if d.Exclusive() || d.Pod.QoS != config.Guaranteed {
		return
	}
	if on := r.pod.For(d.Container.Name); on != nil {
		d.Origin.PassedOver = fmt.Sprintf("Its pod's annotation %s passes it over, "+
			"because it does not request a whole number of CPUs.", on[0].Key())
	}
}

// apply adds one setting to the draft of an exclusive container.
func apply(d *request.Draft, s crio.Setting) error {
	origin := originOf(s)
	switch {
	case s.Name == crio.SharedKey:
		return addSharedCPUs(d, origin)
	case s.Name == crio.LoadBalancingKey && d.Request.Shared != "":
		d.Origin = origin
		return fmt.Errorf("%s puts it in a partition, which cannot have the shared CPUs of %s; remove one of the two",
			origin.Text, crio.SharedKey)
	case s.Name == crio.QuotaKey && d.Pod.Sandbox() == workload.Kata:
		d.QoS.AddUnsupported([]string{origin.Text + " lifts no quota, because Kata sizes its machine by that"})
		return nil
	case s.Name == crio.QuotaKey:
		return nil // no exclusive container has one
	}
	options, err := tuningOf(s)
	if err != nil {
		d.Origin = origin
		return fmt.Errorf("%s: %w", origin.Text, err)
	}
	// A step that fails in CRI-O's hooks fails the start.
	options.Keys |= config.KeyRequireTuning
	options.Values.Required = true
	d.WantTuning(origin, options)
	return nil
}
