package chart

import (
	"reflect"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/kube/extender/wao"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func withPower(args string) string {
	return "{extender: {enabled: true, scheduler: {image: s}}, power: {enabled: true, args: {" + args + "}}}"
}

func TestHelmRefusesThePowerArgumentsThatTheExtenderWould(t *testing.T) {
	for args, word := range map[string]string{
		"cpuUsageFormat: percent":                "cpuUsageFormat",
		"metricsCacheTL: 30s":                    "metricsCacheTL",
		"metricsCacheTTL: 30":                    "metricsCacheTTL",
		"podUsageAssumption: 2":                  "podUsageAssumption",
		"caFile: a, insecureSkipTLSVerify: true": "insecureSkipTLSVerify",
	} {
		_, err := wao.ParseArgs([]byte("{" + args + "}"))
		assert.Equal(t, "the extender refuses "+args, err != nil, true)
		_, err = template(t, chart, withPower(args))
		assert.Mentions(t, err, word)
	}
}

func TestHelmTakesEveryPowerArgument(t *testing.T) {
	const args = "apiVersion: kubescheduler.config.k8s.io/v1beta3, kind: MinimizePowerArgs, metricsCacheTTL: 1m30s, " +
		"predictorCacheTTL: 0.5h, podUsageAssumption: 0.8, cpuUsageFormat: Percent, weightPowerConsumption: 2, " +
		"weightResponseTime: 0, namespace: wao, requireCPURequest: true, insecureSkipTLSVerify: false, caFile: /ca, " +
		"credentialHosts: [bmc.example]"
	var keys map[string]any
	assert.OK(t, yaml.Unmarshal([]byte("{"+args+"}"), &keys))
	assert.Equal(t, "the number of keys", len(keys), reflect.TypeFor[wao.Args]().NumField())
	render(t, withPower(args))
}

func TestTheSecondSchedulerCannotTakeTheDefaultName(t *testing.T) {
	_, err := template(t, chart, "extender: {scheduler: {name: default-scheduler}}")
	assert.Mentions(t, err, "scheduler", "name")
}
