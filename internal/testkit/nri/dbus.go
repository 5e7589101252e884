package nri

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"net/url"
	"path"
	"strings"

	"github.com/godbus/dbus/v5"
	"k8s.io/utils/cpuset"
)

// talk serves one D-Bus connection.
func (s *Systemd) talk(conn net.Conn) {
	in := bufio.NewReader(conn)
	if err := authenticate(in, conn); err != nil {
		return
	}
	for {
		call, err := dbus.DecodeMessage(in)
		if err != nil {
			return
		}
		if err := s.answer(call, conn); err != nil {
			return
		}
	}
}

// authenticate is the exchange of lines that opens a connection. It lets anyone in.
func authenticate(in *bufio.Reader, out io.Writer) error {
	for {
		text, err := in.ReadString('\n')
		if err != nil {
			return err
		}
		line := strings.Trim(text, "\x00\r\n")
		switch {
		case line == "BEGIN":
			return nil
		case line == "AUTH":
			fmt.Fprint(out, "REJECTED EXTERNAL\r\n")
		case strings.HasPrefix(line, "AUTH EXTERNAL"):
			fmt.Fprintf(out, "OK %032d\r\n", 1)
		default:
			fmt.Fprint(out, "ERROR\r\n")
		}
	}
}

const (
	noSuchUnit   = "org.freedesktop.systemd1.NoSuchUnit"
	accessDenied = "org.freedesktop.DBus.Error.AccessDenied"
)

func (s *Systemd) answer(call *dbus.Message, out io.Writer) error {
	var value dbus.Variant
	var refusal string
	isGet := call.Headers[dbus.FieldMember].Value() == "Get"
	if isGet {
		value, refusal = s.getProperty(call)
	} else {
		refusal = s.setProperties(call)
	}
	reply := &dbus.Message{
		Type:    dbus.TypeMethodReply,
		Headers: map[dbus.HeaderField]dbus.Variant{dbus.FieldReplySerial: dbus.MakeVariant(call.Serial())},
	}
	if refusal != "" {
		reply.Type = dbus.TypeError
		reply.Headers[dbus.FieldErrorName] = dbus.MakeVariant(refusal)
	} else if isGet {
		reply.Body = []any{value}
		reply.Headers[dbus.FieldSignature] = dbus.MakeVariant(dbus.SignatureOf(value))
	}
	return reply.EncodeTo(out, binary.LittleEndian)
}

func (s *Systemd) getProperty(call *dbus.Message) (value dbus.Variant, refusal string) {
	object, _ := call.Headers[dbus.FieldPath].Value().(dbus.ObjectPath)
	name, err := url.PathUnescape(strings.ReplaceAll(path.Base(string(object)), "_", "%"))
	s.r.must(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	u := s.units[name]
	switch {
	case s.deny:
		return value, accessDenied
	case u == nil:
		return value, noSuchUnit
	case call.Body[1] == "AllowedCPUs":
		return dbus.MakeVariant(maskOfList(u.copy.CPUs)), ""
	case call.Body[1] == "MemoryMax":
		return dbus.MakeVariant(cmp.Or(uint64(u.copy.Memory), math.MaxUint64)), ""
	case u.copy.Quota > 0:
		return dbus.MakeVariant(uint64(u.copy.Quota * 1e6 / defaultPeriod)), ""
	}
	return dbus.MakeVariant(uint64(math.MaxUint64)), ""
}

type property struct {
	Name  string
	Value dbus.Variant
}

func (s *Systemd) setProperties(call *dbus.Message) (refusal string) {
	var name string
	var untilItStops bool
	var properties []property
	err := dbus.Store(call.Body, &name, &untilItStops, &properties)
	if err != nil || !untilItStops || !strings.HasSuffix(name, ".slice") {
		s.r.must(fmt.Errorf("systemd got an unexpected call: %s", call))
		return noSuchUnit
	}
	to, clearsCPUs := s.parseProperties(properties)
	s.noteCall(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	u := s.units[name]
	switch {
	case s.deny:
		return accessDenied
	case u == nil:
		return noSuchUnit
	case clearsCPUs:
		u.copy.CPUs = ""
	}
	u.copy.Memory = cmp.Or(to.Memory, u.copy.Memory)
	s.change(u, to)
	return ""
}

// parseProperties reports an empty mask apart, since an empty field of Resources means no change.
func (s *Systemd) parseProperties(properties []property) (to Resources, clearsCPUs bool) {
	for _, p := range properties {
		mask, isMask := p.Value.Value().([]byte)
		number, isNumber := p.Value.Value().(uint64)
		switch {
		case p.Name == "AllowedCPUs" && isMask:
			to.CPUs = listOfMask(mask)
			clearsCPUs = to.CPUs == ""
		case p.Name == "CPUQuotaPerSecUSec" && isNumber:
			to.Quota = quotaOf(number)
		case p.Name == "MemoryMax" && isNumber:
			to.Memory = int64(number)
		default:
			s.r.must(fmt.Errorf("systemd has no property %s=%s", p.Name, p.Value))
		}
	}
	return to, clearsCPUs
}

// noteCall counts a call, and passes the gate. That may block, so it runs without the lock.
func (s *Systemd) noteCall(unit string) {
	s.mu.Lock()
	s.calls[unit]++
	gate := s.gate
	s.mu.Unlock()
	if gate != nil {
		gate(unit)
	}
}

func quotaOf(microsecondsPerSecond uint64) int64 {
	if microsecondsPerSecond == math.MaxUint64 {
		return noQuota
	}
	return int64(microsecondsPerSecond * defaultPeriod / 1e6)
}

func maskOfList(list string) []byte {
	mask := make([]byte, 128)
	for _, n := range List(list).List() {
		mask[n/8] |= 1 << (n % 8)
	}
	return mask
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
