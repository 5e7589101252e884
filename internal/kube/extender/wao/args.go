package wao

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/corral-nri/corral/internal/kube/extender/wao/source"
)

// UsageFormat is the unit in which a model takes CPU use.
type UsageFormat string

// The formats.
const (
	Raw     UsageFormat = "Raw"     // logical CPUs
	Percent UsageFormat = "Percent" // of the node's capacity
)

// fullLoad is a model's input when a capacity, in thousandths of a CPU, is all used.
func (f UsageFormat) fullLoad(capacity float64) float64 {
	if f == Percent {
		return 100
	}
	return capacity / 1000
}

// Hosts are those that may be sent credentials.
type Hosts []source.HostPattern

// UnmarshalYAML reads a list of patterns.
func (h *Hosts) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.SequenceNode {
		return fmt.Errorf("line %d: credentialHosts must be a list", node.Line)
	}
	for i, item := range node.Content {
		pattern, err := source.ParseHostPattern(item.Value)
		if err != nil {
			return fmt.Errorf("line %d: entry %d of credentialHosts: %w", item.Line, i+1, err)
		}
		*h = append(*h, pattern)
	}
	return nil
}

// apiVersions are those in which WAO has its arguments. They are alike in all.
var apiVersions = []string{
	"kubescheduler.config.k8s.io/v1",
	"kubescheduler.config.k8s.io/v1beta3",
	"kubescheduler.config.k8s.io/v1beta2",
}

// Weight is how much one part of the score counts.
type Weight int32

// UnmarshalYAML refuses a fraction, which the decoder would silently cut off.
func (w *Weight) UnmarshalYAML(node *yaml.Node) error {
	if node.ShortTag() != "!!int" {
		return fmt.Errorf("line %d: weightPowerConsumption and weightResponseTime must be integers", node.Line)
	}
	return node.Decode((*int32)(w))
}

// Args are WAO's MinimizePowerArgs, and then corral's own.
type Args struct {
	APIVersion             string        `yaml:"apiVersion"`
	Kind                   string        `yaml:"kind"`
	MetricsCacheTTL        time.Duration `yaml:"metricsCacheTTL"`
	PredictorCacheTTL      time.Duration `yaml:"predictorCacheTTL"`
	PodUsageAssumption     float64       `yaml:"podUsageAssumption"`
	CPUUsageFormat         UsageFormat   `yaml:"cpuUsageFormat"`
	WeightPowerConsumption Weight        `yaml:"weightPowerConsumption"`
	WeightResponseTime     Weight        `yaml:"weightResponseTime"`

	Namespace             string `yaml:"namespace"`
	RequireCPURequest     bool   `yaml:"requireCPURequest"`
	InsecureSkipTLSVerify bool   `yaml:"insecureSkipTLSVerify"`
	CAFile                string `yaml:"caFile"`
	CredentialHosts       Hosts  `yaml:"credentialHosts"`
}

// ParseArgs reads YAML or JSON, and fills in the defaults.
func ParseArgs(data []byte) (Args, error) {
	a := Args{PodUsageAssumption: 0.5} // the one key whose 0 means 0
	if err := a.decode(data); err != nil {
		return Args{}, fmt.Errorf("bad power arguments: %w", err)
	}
	a.MetricsCacheTTL = cmp.Or(a.MetricsCacheTTL, 30*time.Second)
	a.PredictorCacheTTL = cmp.Or(a.PredictorCacheTTL, 30*time.Minute)
	a.CPUUsageFormat = cmp.Or(a.CPUUsageFormat, Raw)
	a.Namespace = cmp.Or(a.Namespace, "wao-system")
	if a.WeightPowerConsumption == 0 && a.WeightResponseTime == 0 {
		a.WeightPowerConsumption = 1
		a.WeightResponseTime = 1
	}
	return a, a.validate()
}

// decode skips empty documents, such as a closing "---" makes.
func (a *Args) decode(data []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	found := false
	for {
		document := a
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case document == nil:
			continue
		case found:
			return errors.New("they must be one YAML document")
		}
		found = true
	}
}

func (a *Args) validate() error {
	var problems []error
	need := func(ok bool, problem string) {
		if !ok {
			problems = append(problems, errors.New(problem))
		}
	}
	lighter := min(a.WeightPowerConsumption, a.WeightResponseTime)
	heavier := max(a.WeightPowerConsumption, a.WeightResponseTime)
	need(a.APIVersion == "" || slices.Contains(apiVersions, a.APIVersion), "apiVersion must be "+apiVersions[0])
	need(a.Kind == "" || a.Kind == "MinimizePowerArgs", "kind must be MinimizePowerArgs")
	need(a.MetricsCacheTTL > 0, "metricsCacheTTL must be positive")
	need(a.PredictorCacheTTL > 0, "predictorCacheTTL must be positive")
	need(a.PodUsageAssumption >= 0 && a.PodUsageAssumption <= 1, "podUsageAssumption must be from 0 to 1")
	need(a.CPUUsageFormat == Raw || a.CPUUsageFormat == Percent, "cpuUsageFormat must be Raw or Percent")
	need(lighter >= 0 && heavier > 0,
		"weightPowerConsumption and weightResponseTime must be 0 or more, and one of them more")
	need(len(validation.IsDNS1123Label(a.Namespace)) == 0, "namespace must be the name of a namespace")
	need(!a.InsecureSkipTLSVerify || a.CAFile == "", "set insecureSkipTLSVerify or caFile, not both")
	return errors.Join(problems...)
}
