package accounts

import (
	"net"
	"net/netip"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sinter/sinter/internal/fault"
)

const maxUser = 64

// check refuses a name under which no account can be made.
func (n Name) check() error {
	if n.User == "" || len(n.User) > maxUser || !utf8.ValidString(n.User) || strings.ContainsFunc(n.User, unicode.IsControl) {
		return fault.Errorf(fault.ErrInvalid, "a user's name must have 1 to %d bytes of printable text", maxUser)
	}
	if _, isNetwork := network(n.Host); !isNetwork && n.Host != "localhost" && !isPattern(n.Host) {
		return fault.Errorf(fault.ErrInvalid, "the host %q is not one of '%%', 'localhost', an address, a pattern such as '10.1.%%' "+
			"or a network such as '10.1.0.0/16'; names are not looked up", n.Host)
	}
	return nil
}

func isPattern(host string) bool {
	const longest = 45 // of an address
	alphabet := "0123456789.%_"
	if strings.Contains(host, ":") {
		alphabet += "abcdef:"
	}
	return len(host) <= longest && strings.ContainsAny(host, "%_") && strings.Trim(host, alphabet) == ""
}

// network reads an address, which may have a prefix length or a mask.
func network(host string) (netip.Prefix, bool) {
	if prefix, err := netip.ParsePrefix(host); err == nil {
		return prefix, true
	}
	address, mask, masked := strings.Cut(host, "/")
	addr, err := netip.ParseAddr(address)
	bits := addr.BitLen()
	size := addr.BitLen()
	if masked {
		bits, size = net.IPMask(net.ParseIP(mask).To4()).Size()
	}
	return netip.PrefixFrom(addr, bits), err == nil && size == addr.BitLen()
}

// Admits reports whether the account's host matches an address.
func (a *Account) Admits(from netip.Addr) bool {
	return closeness(a.Host, from.Unmap().WithZone("")) > 0
}

var toGlob = strings.NewReplacer("%", "*", "_", "?")

// closeness is above 0 if a host admits an address, and higher the narrower it is:
// addresses come first, then localhost, networks and patterns.
func closeness(host string, addr netip.Addr) int {
	const networks, localhost, addresses = 100, 300, 400
	prefix, isNetwork := network(host)
	switch {
	case host == "localhost" && addr.IsLoopback():
		return localhost
	case isNetwork && prefix.Contains(addr) && prefix.IsSingleIP():
		return addresses
	case isNetwork && prefix.Contains(addr):
		return networks + prefix.Bits()
	}
	if matches, _ := path.Match(toGlob.Replace(host), addr.String()); matches {
		return 1 + len(strings.ReplaceAll(host, "%", ""))
	}
	return 0
}
