package deviceplugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// A Checkpoint lists the resources that the kubelet treats as devices. It fails a new pod that requests one
// of them while its plugin is missing.
type Checkpoint struct {
	// Registered ones have a plugin, or had one in the last five minutes. The kubelet writes their capacity.
	Registered map[string]bool
	// Held ones are assigned to a pod, which may have ended.
	Held map[string]bool
}

// ReadCheckpoint reads the kubelet's record in its folder of device plugins.
func ReadCheckpoint(dir string) (Checkpoint, error) {
	path := filepath.Join(dir, "kubelet_internal_checkpoint")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Checkpoint{}, nil
	}
	if err != nil {
		return Checkpoint{}, err
	}
	var file struct {
		Data struct {
			PodDeviceEntries  []struct{ ResourceName string }
			RegisteredDevices map[string]json.RawMessage
		}
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return Checkpoint{}, fmt.Errorf("%s: %w", path, err)
	}
	checkpoint := Checkpoint{Registered: map[string]bool{}, Held: map[string]bool{}}
	for name := range file.Data.RegisteredDevices {
		checkpoint.Registered[name] = true
	}
	for _, entry := range file.Data.PodDeviceEntries {
		checkpoint.Held[entry.ResourceName] = true
	}
	return checkpoint, nil
}

// FreeEndedPods makes the kubelet take back the devices of pods that have ended. It does that only before
// it assigns others, or lists them.
func FreeEndedPods(ctx context.Context, podResourcesDir string) error {
	conn, err := dial(filepath.Join(podResourcesDir, "kubelet.sock"))
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // the call has its own error
	_, err = podresources.NewPodResourcesListerClient(conn).List(ctx, &podresources.ListPodResourcesRequest{})
	return err
}
