package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/base/yamldoc"
)

// MaxBundleBytes is the limit on what ParseBundle reads. Each pool file in it has its own.
const MaxBundleBytes = 8 << 20

// chartConfigMap is the name of the ConfigMap that the chart makes of its value `pools`.
const chartConfigMap = "corral-pools"

// Bundle is what a pool file, the chart's values or a stream of Kubernetes objects holds for corral.
type Bundle struct {
	Files   []*Config // none if any has an error
	Bare    bool      // it is one pool file, in no ConfigMap or values
	Foreign []DataMap // another project's, which a dialect reads
}

// DataMap is the name and the data of a ConfigMap in a manifest.
type DataMap struct {
	Name  string
	Data  map[string]string
	Lines map[string]int // of each key
}

// ParseBundle finds the pool files in the forms in which they are deployed: bare, in a ConfigMap, in the chart's
// values, or among other objects, as Helm renders them. It sets aside the ConfigMaps for which isForeign holds.
func ParseBundle(name string, data []byte, isForeign func(DataMap) bool) (Bundle, Problems) {
	if len(data) > MaxBundleBytes {
		message := fmt.Sprintf("the input is larger than %d MiB; give only corral's part of it", MaxBundleBytes>>20)
		return Bundle{}, Problems{{Message: message}}
	}
	var report yamldoc.Report
	var bundle Bundle
	var files []parsedFile
	var notes Problems
	documents := report.Parse(data)
	switch {
	case slices.ContainsFunc(documents, isObject):
		bundle.Foreign, files = searchObjects(&report, withoutLists(documents), isForeign)
	case len(documents) == 1 && isChartValues(documents[0]):
		files, notes = unwrapChartValues(documents[0])
	case len(documents) == 1 && lacksFileName(documents[0]):
		askForFileName(documents[0])
	case len(data) > MaxFileBytes:
		report.Addf(0, "%s", tooLarge)
	default:
		bundle.Bare = true
		files = []parsedFile{{File: File{Name: name, Text: string(data)}, root: onlyDocument(documents)}}
	}
	set := readFiles(&report, files)
	bundle.Files = set.files
	return bundle, append(set.problems, notes...)
}

// withoutLists puts the items of each list, as kubectl prints them, in its place.
func withoutLists(documents []yamldoc.Value) (objects []yamldoc.Value) {
	for _, document := range documents {
		if strings.HasSuffix(kindOf(document), "list") && document.Has("items") {
			objects = append(objects, withoutLists(document.Get("items").Items())...)
		} else {
			objects = append(objects, document)
		}
	}
	return objects
}

// kindOf returns an object's kind in lower case.
func kindOf(object yamldoc.Value) string {
	kind, _ := object.Get("kind").Scalar("a kind")
	return strings.ToLower(kind)
}

func searchObjects(
	report *yamldoc.Report, objects []yamldoc.Value, isForeign func(DataMap) bool,
) (foreign []DataMap, files []parsedFile) {
	var ofChart, withPools []yamldoc.Value
	for _, object := range objects {
		if !isObject(object) {
			object.Failf("this document is no Kubernetes object, as the others are; check it by itself")
		}
		if kindOf(object) != "configmap" {
			continue
		}
		switch configMap := readConfigMap(object); {
		case configMap.Name == chartConfigMap:
			ofChart = append(ofChart, object)
		case configMap.hasPoolFile():
			withPools = append(withPools, object)
		case isForeign(configMap):
			foreign = append(foreign, configMap)
		}
	}
	if ofChart != nil { // other programs have pools too
		withPools = ofChart
	}
	switch {
	case len(withPools) > 1:
		withPools[1].Failf("a second ConfigMap of pool files starts here; check one at a time")
	case len(withPools) == 1:
		files = unwrapConfigMap(withPools[0])
	case foreign != nil:
	case len(objects) == 1:
		files = unwrapConfigMap(objects[0])
	default:
		report.Addf(0, "none of the %d objects is a ConfigMap of pool files; "+
			"if the chart's poolsConfigMap names one, check that", len(objects))
	}
	return foreign, files
}

func readConfigMap(object yamldoc.Value) DataMap {
	configMap := DataMap{
		Name:  object.Get("metadata").Get("name").Text(),
		Data:  map[string]string{},
		Lines: map[string]int{},
	}
	for _, entry := range object.Get("data").Entries() {
		configMap.Lines[entry.Key] = entry.Line
		configMap.Data[entry.Key] = ""
		if !entry.IsNull() {
			configMap.Data[entry.Key] = entry.Text()
		}
	}
	return configMap
}

func (c DataMap) hasPoolFile() bool {
	hasPools := func(document yamldoc.Value) bool { return document.Has("pools") }
	for key, text := range c.Data {
		if key == "pools.yaml" || strings.HasPrefix(key, poolerFilePrefix) {
			return true
		}
		var unheard yamldoc.Report // another program's file need not be YAML
		if slices.ContainsFunc(unheard.Parse([]byte(text)), hasPools) {
			return true
		}
	}
	return false
}
