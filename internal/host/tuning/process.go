package tuning

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/internal/host/kfile"
)

// The fields of /proc/PID/stat, as proc(5) numbers them.
const (
	statState    = 3
	statFlags    = 9
	statStarted  = 22
	statPriority = 40
	statPolicy   = 41
)

// A process is what /proc/PID/stat says of one.
type process struct {
	name                             string
	flags, started, priority, policy uint64
}

// readProcessFile returns "" for a process that has ended.
func readProcessFile(root string, id int, name string) string {
	text, _ := kfile.Read(filepath.Join(root, fmt.Sprintf("proc/%d/%s", id, name)))
	return text
}

func readProcess(root string, id int) (p process, running bool) {
	text := readProcessFile(root, id, "stat")
	_, text, _ = strings.Cut(text, "(")
	end := strings.LastIndex(text, ")") // the name may have any character
	fields := strings.Fields(text[end+1:])
	if end < 0 || len(fields) <= statPolicy-statState {
		return process{}, false
	}
	number := func(field int) uint64 {
		n, _ := strconv.ParseUint(fields[field-statState], 10, 64) // the kernel wrote it
		return n
	}
	return process{
		name:     text[:end],
		flags:    number(statFlags),
		started:  number(statStarted),
		priority: number(statPriority),
		policy:   number(statPolicy),
	}, true
}
