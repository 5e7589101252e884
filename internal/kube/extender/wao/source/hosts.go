package source

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
)

var errHostPattern = errors.New("write a host such as bmc.example, *.bmc.example, 10.0.0.5:8443 or 10.0.0.0/24, " +
	"with http:// before it if it has no TLS")

// A HostPattern is some hosts that may be sent credentials.
type HostPattern struct {
	plain   bool         // also without TLS
	network netip.Prefix // valid unless the pattern has a name
	name    string       // with a leading dot, any name below it
	port    string       // any, if empty
}

// ParseHostPattern reads a name, *.name, an address or a network. All but a network may have a port.
func ParseHostPattern(text string) (HostPattern, error) {
	var p HostPattern
	text = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/")
	text, p.plain = strings.CutPrefix(text, "http://")
	if !p.plain {
		text = strings.TrimPrefix(text, "https://")
	}
	if network, err := netip.ParsePrefix(text); err == nil {
		p.network = network
		return p, nil
	}
	if host, port, err := net.SplitHostPort(text); err == nil {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return HostPattern{}, errHostPattern
		}
		text = host
		p.port = port
	}
	if address, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		p.network = netip.PrefixFrom(address, address.BitLen())
		return p, nil
	}
	if len(validation.IsDNS1123Subdomain(strings.TrimPrefix(text, "*."))) > 0 {
		return HostPattern{}, errHostPattern
	}
	p.name = strings.TrimPrefix(text, "*")
	return p, nil
}

// matches never resolves a name, so a network covers only the URLs that hold an address.
func (p HostPattern) matches(u *url.URL) bool {
	if u.Scheme != "https" && !p.plain {
		return false
	}
	if p.port != "" && p.port != portOf(u) {
		return false
	}
	if address, err := netip.ParseAddr(u.Hostname()); err == nil {
		return p.network.Contains(address)
	}
	// Beyond ASCII, the name that is dialled may be another than the one in lower case.
	if strings.ContainsFunc(u.Hostname(), func(r rune) bool { return r > unicode.MaxASCII }) {
		return false
	}
	name := strings.ToLower(u.Hostname())
	if strings.HasPrefix(p.name, ".") {
		return strings.HasSuffix(name, p.name)
	}
	return p.name != "" && name == p.name
}

func portOf(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	default:
		return "80"
	}
}
