#!/bin/sh
# Packs the programs in $BUILD/deb as two Debian packages for this machine's release. Needs no root.
set -eu
. .packaging/common.sh

name=${DEBFULLNAME:-$(git config user.name 2>/dev/null || echo "Local build")}
email=${DEBEMAIL:-$(git config user.email 2>/dev/null || echo "root@localhost")}
case $email in
*\<*) maintainer=$email ;;
*) maintainer="$name <$email>" ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/debian"
{
	printf 'Source: fenceline\nMaintainer: %s\n' "$maintainer"
	cat .packaging/debian/control
} >"$work/debian/control"
cat >"$work/debian/changelog" <<END
fenceline ($VERSION) unstable; urgency=medium

  * Built from the sources of version $VERSION.

 -- $maintainer  $(date -R -d "@$SOURCE_DATE_EPOCH")
END

# pack PACKAGE PART
pack() {
	tree=$work/debian/$1
	BUILD=$BUILD/deb DESTDIR=$tree PREFIX=/usr sh .packaging/install.sh install "$2"
	strip --remove-section=.comment --remove-section=.note "$tree/usr/bin/$1"
	find "$tree" -type f -name '*.so' -exec strip --strip-unneeded --remove-section=.comment {} +
	gzip -9n "$tree/usr/share/man/man1/$1.1"
	install -D -m 644 .packaging/debian/copyright "$tree/usr/share/doc/$1/copyright"
	gzip -9n <"$work/debian/changelog" >"$tree/usr/share/doc/$1/changelog.gz"
	mkdir "$tree/DEBIAN"
	(cd "$tree" && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
	# The 32-bit hook adds no dependency: a program that loads it has brought the C library.
	(cd "$work" && find "debian/$1" -type f \( -path '*/bin/*' -o -name '*.so' \) ! -path '*/i686/*' \
		-exec dpkg-shlibdeps -T"$1.vars" {} + &&
		dpkg-gencontrol -p"$1" -T"$1.vars" -P"debian/$1")
	package=$BUILD/$1_${VERSION}_$(dpkg --print-architecture).deb
	dpkg-deb --root-owner-group --build "$tree" "$package" >/dev/null
	echo "$package"
}

pack fenceline-record recorder
pack fenceline analyzer
