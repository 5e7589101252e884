// Command corral-start runs a container's processes, each on its own CPUs.
// corral mounts it into the container. It also stands in for CPU-Pooler's process-starter.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"

	"github.com/corral-nri/corral/internal/starter"
)

func main() {
	list, err := listed()
	if err != nil {
		fail(1, err)
	}
	if len(list) > 0 {
		os.Exit(starter.Run(list, os.Stderr))
	}
	err = become(os.Args[1:])
	fail(starter.CannotRun, err)
}

func fail(status int, err error) {
	fmt.Fprintln(os.Stderr, "corral-start:", err)
	os.Exit(status)
}

// become replaces this process with a command, so it returns only an error.
func become(command []string) error {
	path, err := starter.LookPath(command)
	if err != nil {
		return err
	}
	return syscall.Exec(path, command, os.Environ())
}

// listed returns the processes that corral or CPU-Pooler has asked for, if any.
func listed() (list []starter.Process, err error) {
	value := os.Getenv(starter.Variable)
	if value == "" {
		return listedForPooler()
	}
	if err := json.Unmarshal([]byte(value), &list); err != nil {
		return nil, fmt.Errorf("%s: %w", starter.Variable, err)
	}
	return list, os.Unsetenv(starter.Variable)
}
