package nri

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/utils/cpuset"
	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/corral-nri/corral/internal/status/socket"
	"github.com/corral-nri/corral/internal/workload"
)

// Claim is a prepared claim, as the kubelet and the runtime know it.
type Claim struct {
	workload.Claim
	Device string // its CDI device
	// Env and CPUs are what that device gave at first.
	Env  map[string]string
	CPUs cpuset.CPUSet
}

// CDIDir returns the folder that the runtime reads CDI files from.
func (r *Runtime) CDIDir() string { return filepath.Join(r.Root, "run/cdi") }

// NewClaim returns a claim that the scheduler has allocated, and reserved for a pod.
func (p *Pod) NewClaim(results ...workload.ClaimResult) workload.Claim {
	defer p.r.lock()()
	p.r.serial++
	return workload.Claim{
		UID:       fmt.Sprintf("c1a1-%04d", p.r.serial),
		Namespace: p.Namespace,
		Name:      fmt.Sprint("claim-", p.r.serial),
		PodUIDs:   []string{p.UID},
		Results:   results,
	}
}

// Prepare asks for a claim's CPUs, as the agent does for the kubelet.
func (c *Corral) Prepare(claim workload.Claim) (*Claim, error) {
	answer, err := socket.Client{StateDir: c.StateDir}.Prepare(background, &claim)
	if err != nil {
		return nil, err
	}
	env, err := c.r.Resolve(answer.CDIDevice)
	if err != nil {
		return nil, err
	}
	cpus := List(env["DRA_CPUSET_"+claim.UID])
	if cpus.String() != answer.CPUs.String() {
		return nil, fmt.Errorf("the answer has the CPUs %s, and its device the variables %v", answer.CPUs, env)
	}
	return &Claim{Claim: claim, Device: answer.CDIDevice, Env: env, CPUs: cpus}, nil
}

// Unprepare says that a claim's pods have ended.
func (c *Corral) Unprepare(uid string) error {
	return socket.Client{StateDir: c.StateDir}.Unprepare(background, uid)
}

// Resolve returns the variables that a CDI device gives a container now.
func (r *Runtime) Resolve(device string) (map[string]string, error) {
	devices, err := r.CDIDevices()
	if err != nil {
		return nil, err
	}
	env, found := devices[device]
	if !found {
		return nil, fmt.Errorf("unresolvable CDI device %s", device)
	}
	return env, nil
}

// CDIDevices returns the variables of each device, by its qualified name.
func (r *Runtime) CDIDevices() (map[string]map[string]string, error) {
	paths, err := filepath.Glob(filepath.Join(r.CDIDir(), "*.json"))
	if err != nil {
		return nil, err
	}
	devices := map[string]map[string]string{}
	for _, path := range paths {
		spec, err := readCDIFile(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for i := range spec.Devices {
			device := &spec.Devices[i]
			env := map[string]string{}
			for _, entry := range device.ContainerEdits.Env {
				name, value, _ := strings.Cut(entry, "=")
				env[name] = value
			}
			devices[spec.Kind+"="+device.Name] = env
		}
	}
	return devices, nil
}

func readCDIFile(path string) (*specs.Spec, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	spec := new(specs.Spec)
	if err := json.Unmarshal(data, spec); err != nil {
		return nil, err
	}
	return spec, specs.ValidateVersion(spec)
}
