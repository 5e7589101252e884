package kubelet

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Where Files puts what the kubelet had in no one file.
const (
	recordedDropIns = "/etc/kubelet.conf.d"
	recordedFlags   = "/etc/kubelet.flags"
)

// Files returns, by path, the files of a host from which Read gives these settings. They are made anew, since
// the real command line and config can hold tokens and the node's name.
func (s Settings) Files() (map[string][]byte, error) {
	config, err := yaml.Marshal(s.Config)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, checkpoint := range []Checkpoint{s.CPUState, s.MemoryState} {
		if checkpoint.Policy != "" {
			files[checkpoint.Path] = checkpoint.State
		}
	}
	flags := []string{"--root-dir=" + s.Dir}
	if s.ConfigFile != "" {
		files[s.ConfigFile] = config
		flags = append(flags, "--config="+s.ConfigFile)
	} else if s.Program != "" {
		files[recordedDropIns+"/all.conf"] = config
		flags = append(flags, "--config-dir="+recordedDropIns)
	}

	commandLine := []string{s.Program}
	switch s.Program {
	case "":
		return files, nil
	case k3s:
		commandLine = append(commandLine, "agent")
		for _, flag := range flags {
			commandLine = append(commandLine, "--kubelet-arg="+flag)
		}
	case "kubelite":
		files[recordedFlags] = []byte(strings.Join(flags, "\n"))
		commandLine = append(commandLine, "--kubelet-args-file="+recordedFlags)
	default:
		commandLine = append(commandLine, flags...)
	}
	files["/proc/1/cmdline"] = []byte(strings.Join(commandLine, "\x00"))
	return files, nil
}

// PinnedPodFolders returns the log folders that give PodNames the names of the pods in the CPU manager's checkpoint.
func (s Settings) PinnedPodFolders(hostRoot string) (folders []string) {
	for uid, pod := range s.PodNames(hostRoot) {
		if bytes.Contains(s.CPUState.State, []byte(`"`+uid+`"`)) {
			name := pod.Namespace + "_" + pod.Name + "_" + uid
			folders = append(folders, filepath.Join(cmp.Or(s.PodLogsDir, "/var/log/pods"), name))
		}
	}
	slices.Sort(folders)
	return folders
}
