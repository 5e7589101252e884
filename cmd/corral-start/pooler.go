package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request/cpupooler/processes"
	"github.com/corral-nri/corral/internal/starter"
)

// listedForPooler reads what CPU-Pooler's webhook and device plugin give a container.
func listedForPooler() ([]starter.Process, error) {
	value, found, err := downwardAnnotation(processes.Key)
	if err != nil || !found {
		return nil, err
	}
	containers, err := processes.Parse(value)
	exclusive, exclusiveErr := bitset.Parse(os.Getenv("EXCLUSIVE_CPUS"))
	shared, sharedErr := bitset.Parse(os.Getenv("SHARED_CPUS"))
	if err := errors.Join(err, exclusiveErr, sharedErr); err != nil {
		return nil, err
	}
	name := os.Getenv(processes.ContainerVariable)
	if name == "" {
		return nil, errors.New("CONTAINER_NAME is not set, so the annotation's entry for this container is unknown")
	}
	return processes.Pin(containers, name, func(p processes.Process) bitset.Set {
		if p.Exclusive() {
			return exclusive
		}
		return shared
	})
}

// downwardAnnotation reads an annotation of the pod from the downward API's file, whose lines are KEY="VALUE".
func downwardAnnotation(key string) (value string, found bool, err error) {
	text, err := os.ReadFile(cmp.Or(os.Getenv(processes.PodinfoVariable), "/etc/podinfo/annotations"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	}
	if err != nil {
		return "", false, err
	}
	for line := range strings.Lines(string(text)) {
		quoted, isKey := strings.CutPrefix(line, key+"=")
		if !isKey {
			continue
		}
		value, err := strconv.Unquote(strings.TrimSpace(quoted))
		if err != nil {
			return "", false, fmt.Errorf("annotation %s: %w", key, err)
		}
		return value, true, nil
	}
	return "", false, nil
}
