package tune

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/corral-nri/corral/internal/bitset"
)

const irqbalanceTimeout = 2 * time.Second

// planIRQBalance stores irqbalance's own ban, and returns the step that adds
// the granted CPUs to it. Otherwise it would move the interrupts back.
func (t *Tuner) planIRQBalance(away bitset.Set) (tell func() error, err error) {
	nothing := func() error { return nil }
	if away.Empty() && t.store.IRQBalance == nil {
		return nothing, nil
	}
	socket, banned, err := t.findIRQBalance()
	if socket == "" {
		t.store.IRQBalance, t.told = nil, "" // a ban ends with the process that had it
		return nothing, err
	}
	if t.store.IRQBalance == nil {
		t.store.IRQBalance = new(banned.Minus(away))
	}
	ban := t.store.IRQBalance.Or(away).String()
	if away.Empty() {
		ban = "NULL" // back to its own configuration
	}
	return func() error {
		if t.told == socket+ban {
			return nil
		}
		if _, err := askIRQBalance(socket, "settings cpus "+ban); err != nil {
			return err
		}
		if t.told = socket + ban; away.Empty() {
			t.store.IRQBalance = nil
		}
		return nil
	}, nil
}

// findIRQBalance returns the socket that answers, if any: each has a pid in its name, and old ones linger.
func (t *Tuner) findIRQBalance() (socket string, banned bitset.Set, err error) {
	entries, _ := os.ReadDir(filepath.Join(t.root, "run/irqbalance")) // most hosts have none
	for _, entry := range entries {
		socket := filepath.Join(t.root, "run/irqbalance", entry.Name())
		setup, failure := askIRQBalance(socket, "setup")
		if failure == nil {
			_, mask, _ := strings.Cut(setup, "BANNED ")
			return socket, parseMask(strings.Trim(mask, " \n\x00")), nil
		}
		if !errors.Is(failure, syscall.ECONNREFUSED) {
			err = failure
		}
	}
	return "", banned, err
}

func askIRQBalance(socket, command string) (string, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return "", fmt.Errorf("irqbalance: %w", err)
	}
	defer conn.Close() //nolint:errcheck // the answer has been read
	// It obeys only a message that carries root's credentials.
	credentials := syscall.UnixCredentials(&syscall.Ucred{Pid: int32(os.Getpid()), Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())})
	var answer []byte
	if err = conn.SetDeadline(time.Now().Add(irqbalanceTimeout)); err == nil {
		_, _, err = conn.WriteMsgUnix([]byte(command), credentials, nil)
	}
	if err == nil {
		answer, err = io.ReadAll(io.LimitReader(conn, 1<<20))
	}
	if err != nil {
		return "", fmt.Errorf("irqbalance: %w", err)
	}
	return string(answer), nil
}
