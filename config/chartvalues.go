package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/corral-nri/corral/internal/base/yamldoc"
)

// chartFileName is what the chart's schema asks of a key of its value `pools`.
var chartFileName = regexp.MustCompile(`^poolconfig-|\.(yaml|yml|json)$`)

// chartKeys are values of the chart that no pool file has. Any one marks a values file, so the list need not be whole.
var chartKeys = []string{
	"affinity", "agent", "apiServer", "cpuPooler", "daemon", "dryRun", "extender", "global", "hostNetwork", "image",
	"kubeletDir", "monitoring", "nriSocket", "podAnnotations", "podLabels", "poolsConfigMap", "power",
	"priorityClassName", "publish", "releaseOnUninstall", "scheduler", "seLinux", "stateDir", "tolerations",
	"updateStrategy", "webhook",
}

// isChartValues tells the chart's values from a pool file. Both have `pools`: of files there, and of pools here.
func isChartValues(root yamldoc.Value) bool {
	entries := underPools(root)
	if slices.ContainsFunc(entries, isPool) || slices.ContainsFunc([]string{"dialects", "reserved", "rules"}, root.Has) {
		return false
	}
	isFile := func(entry yamldoc.Value) bool { return chartFileName.MatchString(entry.Key) || entry.Has("pools") }
	return slices.ContainsFunc(entries, isFile) || slices.ContainsFunc(chartKeys, root.Has)
}

func underPools(root yamldoc.Value) []yamldoc.Value {
	if !root.Has("pools") || !root.Get("pools").IsMap() {
		return nil
	}
	return root.Get("pools").Entries()
}

func isPool(entry yamldoc.Value) bool { return entry.Has("type") || entry.Has("cpus") }

// lacksFileName reports whether a document has the chart's values, and pools where the chart takes files.
func lacksFileName(root yamldoc.Value) bool {
	return slices.ContainsFunc(chartKeys, root.Has) && slices.ContainsFunc(underPools(root), isPool)
}

func askForFileName(root yamldoc.Value) {
	key := chartKeys[slices.IndexFunc(chartKeys, root.Has)]
	root.Get("pools").Failf("the chart's values, such as %q, need the pools under a file name; "+
		"write pools: {pools.yaml: {pools: ...}}, or remove %[1]q if this is a pool file", key)
}

// unwrapChartValues returns the files that the chart would put in its ConfigMap. Helm checks the other values.
func unwrapChartValues(root yamldoc.Value) (files []parsedFile, warnings Problems) {
	pools := root.Get("pools")
	for _, entry := range byKey(pools.Entries()) {
		switch {
		case entry.IsNull(): // Helm's way to drop a file of an earlier values file
		case !chartFileName.MatchString(entry.Key):
			entry.Failf("is the name of a pool file, so end it in .yaml")
		case entry.IsMap():
			files = append(files, parsedFile{File: File{Name: entry.Key}, root: entry})
		default:
			files = append(files, embeddedFile(entry))
		}
	}
	existing := root.Get("poolsConfigMap").Pick("name", "namespace")
	name := existing["name"].Text()
	switch {
	case name != "" && files != nil:
		existing["name"].Failf("cannot go with pools; remove one of the two")
	case name != "":
		message := fmt.Sprintf("no pool file was checked, since they are in a ConfigMap; "+
			"run `kubectl -n %s get configmap %s -o yaml | corral check -`",
			cmp.Or(existing["namespace"].Text(), "NAMESPACE"), name)
		warnings = Problems{{Line: existing["name"].Line, Message: message, Warning: true}}
	case !pools.Present():
		const message = "no pool file was checked, since these values have none; for the defaults, write `pools: {}`"
		warnings = Problems{{Message: message, Warning: true}}
	}
	return files, warnings
}
