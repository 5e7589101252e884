// Package cdi keeps a file of the Container Device Interface for each prepared claim. The runtime reads the
// claim's variable from it, and the next corral the claim itself.
package cdi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/corral-nri/corral/internal/workload"
)

// DefaultDir is where containerd and CRI-O look for the files that last until a reboot.
const DefaultDir = "/var/run/cdi"

// The names are dra-driver-cpu's, so that the kubelet's word to unprepare also removes a file that it left.
const (
	kind         = "dra.k8s.io/cpu"
	devicePrefix = "claim-"
	filePrefix   = "dra.k8s.io-cpu_" + devicePrefix
	fileSuffix   = ".json"
)

// version is the first with annotations.
const version = "0.6.0"

var errForeign = errors.New("another driver wrote it")

// Device returns the qualified name by which the kubelet asks the runtime for a claim.
func Device(uid string) string { return kind + "=" + devicePrefix + uid }

// Dir is a folder that the runtime reads CDI files from. A UID for it must have passed workload.IsUID.
type Dir string

func (d Dir) path(uid string) string { return filepath.Join(string(d), filePrefix+uid+fileSuffix) }

// Write makes or replaces a claim's file in one step.
func (d Dir) Write(claim *workload.PreparedClaim) error {
	text, err := encodeRecord(claim)
	if err != nil {
		return err
	}
	data, err := json.Marshal(specs.Spec{
		Version:     version,
		Kind:        kind,
		Annotations: map[string]string{recordKey: string(text)},
		Devices: []specs.Device{{
			Name:           devicePrefix + claim.UID,
			ContainerEdits: specs.ContainerEdits{Env: []string{claim.Variable()}},
		}},
	})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(d.path(claim.UID), data, 0o644, renameio.WithTempDir(string(d)))
}

// Remove removes a claim's file, if there is one.
func (d Dir) Remove(uid string) error {
	err := os.Remove(d.path(uid))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Contents is what a folder says of claims.
type Contents struct {
	Claims  []workload.PreparedClaim
	Damaged map[string]error // by the claim's UID
}

// Read returns the claims that corral has prepared. A missing folder has none.
func (d Dir) Read() (Contents, error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return Contents{}, nil
	}
	contents := Contents{Damaged: map[string]error{}}
	for _, entry := range entries {
		uid, isClaim := uidOf(entry.Name())
		if !isClaim {
			continue
		}
		claim, err := d.read(uid)
		switch {
		case err == nil:
			contents.Claims = append(contents.Claims, claim)
		case !errors.Is(err, errForeign):
			contents.Damaged[uid] = fmt.Errorf("%s: %w", d.path(uid), err)
		}
	}
	return contents, err
}

func uidOf(fileName string) (uid string, isClaim bool) {
	rest, hasPrefix := strings.CutPrefix(fileName, filePrefix)
	uid, hasSuffix := strings.CutSuffix(rest, fileSuffix)
	return uid, hasPrefix && hasSuffix && workload.IsUID(uid)
}

func (d Dir) read(uid string) (claim workload.PreparedClaim, err error) {
	data, err := os.ReadFile(d.path(uid))
	if err != nil {
		return claim, err
	}
	var spec specs.Spec
	if err := json.Unmarshal(data, &spec); err != nil {
		return claim, err
	}
	text, found := spec.Annotations[recordKey]
	if !found {
		return claim, errForeign
	}
	claim, err = decodeRecord(text)
	if err == nil && claim.UID != uid {
		return claim, fmt.Errorf("it records another claim, %.64q", claim.UID)
	}
	return claim, err
}
