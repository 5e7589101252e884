package nritest

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/godbus/dbus/v5"
	"k8s.io/utils/cpuset"
)

// Systemd keeps a copy of each unit's lists and quota, writes it back as systemd
// does, and takes SetUnitProperties on its private D-Bus socket.
type Systemd struct {
	r     *Runtime
	close func()

	mu    sync.Mutex
	units map[string]*unit
	gate  func(unit string)
}

type unit struct {
	cgroup Cgroup
	copy   Resources
}

func startSystemd(r *Runtime) (_ *Systemd, err error) {
	s := &Systemd{r: r, units: map[string]*unit{}}
	s.close, err = serve(filepath.Join(r.Root, "run/systemd/private"), s.talk)
	return s, err
}

// set makes or changes a unit. Any change makes systemd write all that it has.
func (s *Systemd) set(g Cgroup, to Resources) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	name := path.Base(g.dir)
	if s.units[name] == nil {
		s.units[name] = &unit{cgroup: g}
	}
	s.change(s.units[name], to)
}

func (s *Systemd) change(u *unit, to Resources) {
	if s.r.Cgroups == V1 { // where it manages no cpusets
		to.CPUs, to.Mems = "", ""
	}
	u.copy = u.copy.with(Resources{CPUs: to.CPUs, Mems: to.Mems, Quota: to.Quota})
	u.cgroup.Set(u.copy)
}

func (s *Systemd) forget(g Cgroup) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.units, path.Base(g.dir))
	}
}

// DaemonReload writes every unit's copy back.
func (s *Systemd) DaemonReload() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.units {
		s.change(u, Resources{})
	}
}

// InStep reports a unit that a daemon-reload would change, but for containers that have yet to start.
func (s *Systemd) InStep() error {
	if s == nil {
		return nil
	}
	unstarted := map[Cgroup]bool{}
	for _, p := range s.r.pods {
		for _, c := range p.containers {
			unstarted[c.Cgroups()[0]] = !c.Running()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, u := range s.units {
		if files := u.cgroup.Get(); files.with(u.copy) != files && !unstarted[u.cgroup] {
			return fmt.Errorf("systemd has %+v for %s, whose files have %+v", u.copy, name, files)
		}
	}
	return nil
}

// BeforeCall sets a function that runs, and may block, before each call takes effect.
func (s *Systemd) BeforeCall(gate func(unit string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gate = gate
}

func (s *Systemd) talk(conn net.Conn) {
	in := bufio.NewReader(conn)
	for line := ""; line != "BEGIN"; {
		text, err := in.ReadString('\n')
		if err != nil {
			return
		}
		switch line = strings.Trim(text, "\x00\r\n"); {
		case line == "AUTH":
			fmt.Fprint(conn, "REJECTED EXTERNAL\r\n")
		case strings.HasPrefix(line, "AUTH EXTERNAL"):
			fmt.Fprintf(conn, "OK %032d\r\n", 1)
		case line != "BEGIN":
			fmt.Fprint(conn, "ERROR\r\n")
		}
	}
	for {
		call, err := dbus.DecodeMessage(in)
		if err != nil || s.answer(call, conn) != nil {
			return
		}
	}
}

func (s *Systemd) answer(call *dbus.Message, out io.Writer) error {
	reply := &dbus.Message{Type: dbus.TypeMethodReply, Headers: map[dbus.HeaderField]dbus.Variant{dbus.FieldReplySerial: dbus.MakeVariant(call.Serial())}}
	if call.Headers[dbus.FieldMember].Value() == "Get" { // the model cannot be asked, only told
		reply.Type, reply.Headers[dbus.FieldErrorName] = dbus.TypeError, dbus.MakeVariant("org.freedesktop.DBus.Error.UnknownProperty")
	} else if !s.setProperties(call) {
		reply.Type, reply.Headers[dbus.FieldErrorName] = dbus.TypeError, dbus.MakeVariant("org.freedesktop.systemd1.NoSuchUnit")
	}
	return reply.EncodeTo(out, binary.LittleEndian)
}

func (s *Systemd) setProperties(call *dbus.Message) (found bool) {
	var name string
	var untilItStops bool
	var properties []struct {
		Name  string
		Value dbus.Variant
	}
	if err := dbus.Store(call.Body, &name, &untilItStops, &properties); err != nil || !untilItStops || call.Headers[dbus.FieldMember].Value() != "SetUnitProperties" {
		s.r.must(fmt.Errorf("systemd got an unexpected call: %s", call))
		return false
	}
	var to Resources
	for _, p := range properties {
		mask, isMask := p.Value.Value().([]byte)
		perSecond, isNumber := p.Value.Value().(uint64)
		switch {
		case p.Name == "AllowedCPUs" && isMask:
			to.CPUs = listOfMask(mask)
		case p.Name == "AllowedMemoryNodes" && isMask:
			to.Mems = listOfMask(mask)
		case p.Name == "CPUQuotaPerSecUSec" && isNumber:
			to.Quota = pick(perSecond == math.MaxUint64, -1, int64(perSecond*period/1e6))
		default:
			s.r.must(fmt.Errorf("systemd has no property %s=%s", p.Name, p.Value))
		}
	}
	s.mu.Lock()
	gate := s.gate
	s.mu.Unlock()
	if gate != nil {
		gate(name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if u := s.units[name]; u != nil {
		s.change(u, to)
		return true
	}
	return false
}

func listOfMask(mask []byte) string {
	var members []int
	for n := range 8 * len(mask) {
		if mask[n/8]>>(n%8)&1 == 1 {
			members = append(members, n)
		}
	}
	return cpuset.New(members...).String()
}
