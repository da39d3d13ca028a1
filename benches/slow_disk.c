/* A FUSE file system that passes each call on to a folder after a delay, as a client of a file server would.
 * Locks stay within one mount, so two mounts of one folder are like two nodes with local locks.
 * Usage: slow_disk FOLDER MOUNT_POINT MILLISECONDS */
#define FUSE_USE_VERSION 31
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <stdlib.h>
#include <unistd.h>

static int folder, delay_ms;

static int answer(long result) {
    int error = errno;
    usleep(delay_ms * 1000);
    return result < 0 ? -error : result;
}

static const char *relative(const char *path) { return path[1] ? path + 1 : "."; }

static int get_attributes(const char *path, struct stat *status, struct fuse_file_info *file) {
    return answer(fstatat(folder, relative(path), status, AT_SYMLINK_NOFOLLOW));
}

static int make_folder(const char *path, mode_t mode) { return answer(mkdirat(folder, relative(path), mode)); }

static int create(const char *path, mode_t mode, struct fuse_file_info *file) {
    int descriptor = answer(openat(folder, relative(path), file->flags, mode));
    file->fh = descriptor;
    return descriptor < 0 ? descriptor : 0;
}

static int open_file(const char *path, struct fuse_file_info *file) { return create(path, 0, file); }

static int read_file(const char *path, char *bytes, size_t size, off_t offset, struct fuse_file_info *file) {
    return answer(pread(file->fh, bytes, size, offset));
}

static int write_file(const char *path, const char *bytes, size_t size, off_t offset, struct fuse_file_info *file) {
    return answer(pwrite(file->fh, bytes, size, offset));
}

static int get_space(const char *path, struct statvfs *space) { return answer(fstatvfs(folder, space)); }

static int release(const char *path, struct fuse_file_info *file) { return close(file->fh); }

static int list(const char *path, void *to, fuse_fill_dir_t add, off_t offset, struct fuse_file_info *file,
                enum fuse_readdir_flags flags) {
    DIR *entries = fdopendir(openat(folder, relative(path), O_DIRECTORY));
    if (!entries) return answer(-1);
    for (struct dirent *entry; (entry = readdir(entries));) add(to, entry->d_name, NULL, 0, 0);
    return answer(closedir(entries));
}

int main(int argc, char **argv) {
    static const struct fuse_operations operations = {
        .getattr = get_attributes, .mkdir = make_folder, .create = create, .open = open_file, .read = read_file,
        .write = write_file, .statfs = get_space, .release = release, .readdir = list,
    };
    if (argc != 4 || (folder = open(argv[1], O_DIRECTORY)) < 0) return 2;
    delay_ms = atoi(argv[3]);
    return fuse_main(2, ((char *[]){argv[0], argv[2], NULL}), &operations, NULL);
}
