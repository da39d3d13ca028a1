! rangemark: range and task annotations for Fortran 2008. SPDX-License-Identifier: MIT OR Apache-2.0
!
!   call rangemark_push("step")                a range, to the matching pop on this thread
!   call rangemark_pop()
!   call rangemark_task_begin(task, "job")     work that overlaps other work or changes thread
!   call rangemark_push_task(task)             this thread's share of it, to the matching pop
!   call rangemark_task_end(task)
!   link = rangemark_take_link()               what this thread is inside,
!   call rangemark_push_link(link)             ... as the cause of another thread's work, to the matching pop
!   call rangemark_mark("retry")               an instant
!   call rangemark_counter("residual", r)      a value over time
!   call rangemark_pause(), rangemark_resume() and rangemark_snapshot("why"); rangemark_enabled()
!
! Up to three arguments may follow the name of a range, task or mark, each a key and an integer, real, logical or
! character scalar. Then come the optional `domain`, `file` and `line`:
!
!   call rangemark_push("scan", "rows", n, domain="db", file=__FILE__, line=__LINE__)
!
! Text needs no NUL, and loses its trailing blanks. -DRANGEMARK_DISABLE leaves every procedure empty.
!
! Compile this file with the program. There is nothing to link (but -ldl before glibc 2.34). The first call looks for
! the library as rangemark.h does, and the types below are those of that header's binary interface.
module rangemark
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit, int8, int16, int32, int64, real32, real64
  implicit none
  private
  public :: rangemark_push, rangemark_pop, rangemark_mark, rangemark_counter
  public :: rangemark_task, rangemark_task_begin, rangemark_push_task, rangemark_task_end
  public :: rangemark_link, rangemark_take_link, rangemark_push_link
  public :: rangemark_pause, rangemark_resume, rangemark_enabled, rangemark_snapshot

  ! The last place to look for the library: where `rangemark sdk` put it.
#ifdef RANGEMARK_LIBRARY_PATH
  character(len=*), parameter :: library_path = &
    RANGEMARK_LIBRARY_PATH
#else
  character(len=*), parameter :: library_path = "@LIBRARY@"
#endif

  type, bind(c) :: rangemark_task
    private
    integer(c_int64_t) :: words(6) = 0
  end type rangemark_task

  type :: rangemark_link
    private
    integer(c_int64_t) :: key = 0
  end type rangemark_link

  type, bind(c) :: string_t
    type(c_ptr) :: start
    integer(c_size_t) :: length
  end type string_t

  type, bind(c) :: arg_t
    type(string_t) :: key
    integer(c_int64_t) :: value_type, bits
    type(c_ptr) :: text
  end type arg_t

  type, bind(c) :: args_t
    type(c_ptr) :: start
    integer(c_size_t) :: count
  end type args_t

  type, bind(c) :: site_t
    type(c_ptr) :: cache(2)
    type(string_t) :: domain, file
    integer(c_int32_t) :: line, has_fixed_name
  end type site_t

  type, bind(c) :: interface_t
    integer(c_int64_t) :: revision
    type(c_funptr) :: begin, end, push, push_range, pop, task_begin, task_enter, task_end, mark, counter
    type(c_funptr) :: take_link, link_enter, set_paused, enabled, snapshot
  end type interface_t

  abstract interface
    subroutine annotate_f(site, name, args) bind(c)
      import
      implicit none
      type(site_t), intent(inout) :: site
      type(string_t), value :: name
      type(args_t), value :: args
    end subroutine annotate_f
    type(rangemark_task) function task_begin_f(site, name, args) bind(c)
      import
      implicit none
      type(site_t), intent(inout) :: site
      type(string_t), value :: name
      type(args_t), value :: args
    end function task_begin_f
    integer(c_int64_t) function task_enter_f(task) bind(c)
      import
      implicit none
      type(rangemark_task), intent(in) :: task
    end function task_enter_f
    subroutine task_end_f(task) bind(c)
      import
      implicit none
      type(rangemark_task), intent(inout) :: task
    end subroutine task_end_f
    subroutine push_range_f(range) bind(c)
      import
      implicit none
      integer(c_int64_t), value :: range
    end subroutine push_range_f
    subroutine pop_f() bind(c)
      implicit none
    end subroutine pop_f
    integer(c_int64_t) function take_link_f() bind(c)
      import
      implicit none
    end function take_link_f
    integer(c_int64_t) function link_enter_f(link) bind(c)
      import
      implicit none
      integer(c_int64_t), value :: link
    end function link_enter_f
    subroutine set_paused_f(paused) bind(c)
      import
      implicit none
      integer(c_int), value :: paused
    end subroutine set_paused_f
    integer(c_int) function enabled_f() bind(c)
      import
      implicit none
    end function enabled_f
    subroutine snapshot_f(reason) bind(c)
      import
      implicit none
      type(string_t), value :: reason
    end subroutine snapshot_f
  end interface

  integer, parameter :: revision = 1
  integer(c_int64_t), parameter :: int_type = 0, float_type = 2, bool_type = 3, text_type = 4, no_type = -1
  integer, parameter :: push_call = 1, mark_call = 2, counter_call = 3, task_call = 4

  ! Either of these two, or the address of the library's table. It is one word, so threads that race to look for the
  ! library need no lock: each finds the same one.
  integer(c_intptr_t), parameter :: off = 0, not_looked = 1
#ifdef RANGEMARK_DISABLE
  integer(c_intptr_t), parameter :: state = off
#else
  integer(c_intptr_t), volatile :: state = not_looked
#endif

  ! For annotations with no domain or location. Only the library writes it.
  type(site_t) :: plain_site = site_t(c_null_ptr, string_t(c_null_ptr, 0), string_t(c_null_ptr, 0), 0, 0)

contains

  recursive subroutine rangemark_push(name, key1, value1, key2, value2, key3, value3, domain, file, line)
    character(len=*), intent(in) :: name
    character(len=*), intent(in), optional :: key1, key2, key3, domain, file
    class(*), intent(in), optional :: value1, value2, value3
    integer, intent(in), optional :: line
    if (state /= off) call annotate(push_call, name, key1, value1, key2, value2, key3, value3, domain, file, line)
  end subroutine rangemark_push

  recursive subroutine rangemark_pop()
    type(interface_t), pointer :: table
    procedure(pop_f), pointer :: pop
    if (.not. is_loaded(table)) return
    call c_f_procpointer(table%pop, pop)
    call pop()
  end subroutine rangemark_pop

  recursive subroutine rangemark_mark(name, key1, value1, key2, value2, key3, value3, domain, file, line)
    character(len=*), intent(in) :: name
    character(len=*), intent(in), optional :: key1, key2, key3, domain, file
    class(*), intent(in), optional :: value1, value2, value3
    integer, intent(in), optional :: line
    if (state /= off) call annotate(mark_call, name, key1, value1, key2, value2, key3, value3, domain, file, line)
  end subroutine rangemark_mark

  recursive subroutine rangemark_counter(name, value, domain, file, line)
    character(len=*), intent(in) :: name
    class(*), intent(in) :: value
    character(len=*), intent(in), optional :: domain, file
    integer, intent(in), optional :: line
    if (state /= off) call annotate(counter_call, name, "", value, domain=domain, file=file, line=line)
  end subroutine rangemark_counter

  recursive subroutine rangemark_task_begin(task, name, key1, value1, key2, value2, key3, value3, domain, file, line)
    type(rangemark_task), intent(out) :: task
    character(len=*), intent(in) :: name
    character(len=*), intent(in), optional :: key1, key2, key3, domain, file
    class(*), intent(in), optional :: value1, value2, value3
    integer, intent(in), optional :: line
    if (state /= off) call annotate(task_call, name, key1, value1, key2, value2, key3, value3, domain, file, line, task)
  end subroutine rangemark_task_begin

  recursive subroutine rangemark_push_task(task)
    type(rangemark_task), intent(in) :: task
    type(interface_t), pointer :: table
    procedure(task_enter_f), pointer :: task_enter
    procedure(push_range_f), pointer :: push_range
    if (.not. is_loaded(table)) return
    call c_f_procpointer(table%task_enter, task_enter)
    call c_f_procpointer(table%push_range, push_range)
    call push_range(task_enter(task))
  end subroutine rangemark_push_task

  recursive subroutine rangemark_task_end(task)
    type(rangemark_task), intent(inout) :: task
    type(interface_t), pointer :: table
    procedure(task_end_f), pointer :: task_end
    if (.not. is_loaded(table)) return
    call c_f_procpointer(table%task_end, task_end)
    call task_end(task)
  end subroutine rangemark_task_end

  recursive function rangemark_take_link() result(link)
    type(rangemark_link) :: link
    type(interface_t), pointer :: table
    procedure(take_link_f), pointer :: take_link
    link = rangemark_link(0)
    if (.not. is_loaded(table)) return
    call c_f_procpointer(table%take_link, take_link)
    link%key = take_link()
  end function rangemark_take_link

  recursive subroutine rangemark_push_link(link)
    type(rangemark_link), intent(in) :: link
    type(interface_t), pointer :: table
    procedure(link_enter_f), pointer :: link_enter
    procedure(push_range_f), pointer :: push_range
    if (.not. is_loaded(table)) return
    call c_f_procpointer(table%link_enter, link_enter)
    call c_f_procpointer(table%push_range, push_range)
    call push_range(link_enter(link%key))
  end subroutine rangemark_push_link

  recursive subroutine rangemark_pause()
    call set_paused(1_c_int)
  end subroutine rangemark_pause

  recursive subroutine rangemark_resume()
    call set_paused(0_c_int)
  end subroutine rangemark_resume

  recursive logical function rangemark_enabled()
    type(interface_t), pointer :: table
    procedure(enabled_f), pointer :: enabled
    rangemark_enabled = is_loaded(table)
    if (.not. rangemark_enabled) return
    call c_f_procpointer(table%enabled, enabled)
    rangemark_enabled = enabled() /= 0
  end function rangemark_enabled

  recursive subroutine rangemark_snapshot(reason)
    character(len=*), intent(in), target :: reason
    type(interface_t), pointer :: table
    procedure(snapshot_f), pointer :: snapshot
    if (.not. is_loaded(table)) return
    call c_f_procpointer(table%snapshot, snapshot)
    call snapshot(trimmed(reason))
  end subroutine rangemark_snapshot

  recursive subroutine set_paused(paused)
    integer(c_int), intent(in) :: paused
    type(interface_t), pointer :: table
    procedure(set_paused_f), pointer :: set
    if (.not. is_loaded(table)) return
    call c_f_procpointer(table%set_paused, set)
    call set(paused)
  end subroutine set_paused

  ! Makes one of the calls that take a site, a name and arguments.
  recursive subroutine annotate(which, name, key1, value1, key2, value2, key3, value3, domain, file, line, task)
    integer, value :: which
    character(len=*), intent(in), target :: name
    character(len=*), intent(in), optional, target :: key1, key2, key3, domain, file
    class(*), intent(in), optional, target :: value1, value2, value3
    integer, intent(in), optional :: line
    type(rangemark_task), intent(inout), optional :: task
    type(interface_t), pointer :: table
    type(arg_t), target :: array(3)
    type(args_t) :: args
    type(site_t) :: site
    if (.not. is_loaded(table)) return

    args = args_t(c_loc(array), 0)
    if (present(key1) .and. present(value1)) call append(array, args%count, key1, value1)
    if (present(key2) .and. present(value2)) call append(array, args%count, key2, value2)
    if (present(key3) .and. present(value3)) call append(array, args%count, key3, value3)
    if (.not. (present(domain) .or. present(file))) then
      call call_at(plain_site, table, which, trimmed(name), args, task)
      return
    end if
    site = site_t(c_null_ptr, string_t(c_null_ptr, 0), string_t(c_null_ptr, 0), 0, 0)
    if (present(domain)) site%domain = trimmed(domain)
    if (present(file)) site%file = trimmed(file)
    if (present(line)) site%line = int(line, c_int32_t)
    call call_at(site, table, which, trimmed(name), args, task)
  end subroutine annotate

  recursive subroutine call_at(site, table, which, name, args, task)
    type(site_t), intent(inout) :: site
    type(interface_t), intent(in) :: table
    integer, value :: which
    type(string_t), value :: name
    type(args_t), value :: args
    type(rangemark_task), intent(inout), optional :: task
    procedure(annotate_f), pointer :: send
    procedure(task_begin_f), pointer :: task_begin
    select case (which)
    case (push_call)
      call c_f_procpointer(table%push, send)
    case (mark_call)
      call c_f_procpointer(table%mark, send)
    case (counter_call)
      call c_f_procpointer(table%counter, send)
    case default
      call c_f_procpointer(table%task_begin, task_begin)
      task = task_begin(site, name, args)
      return
    end select
    call send(site, name, args)
  end subroutine call_at

  ! A value of any other type is counted as misuse by the library.
  recursive subroutine append(array, count, key, value)
    type(arg_t), intent(inout) :: array(3)
    integer(c_size_t), intent(inout) :: count
    character(len=*), intent(in), target :: key
    class(*), intent(in), target :: value
    type(string_t) :: text
    count = count + 1
    select type (value)
    type is (integer(int8))
      array(count) = arg_t(trimmed(key), int_type, value, c_null_ptr)
    type is (integer(int16))
      array(count) = arg_t(trimmed(key), int_type, value, c_null_ptr)
    type is (integer(int32))
      array(count) = arg_t(trimmed(key), int_type, value, c_null_ptr)
    type is (integer(int64))
      array(count) = arg_t(trimmed(key), int_type, value, c_null_ptr)
    type is (real(real32))
      array(count) = arg_t(trimmed(key), float_type, transfer(real(value, real64), 0_int64), c_null_ptr)
    type is (real(real64))
      array(count) = arg_t(trimmed(key), float_type, transfer(value, 0_int64), c_null_ptr)
    type is (logical)
      array(count) = arg_t(trimmed(key), bool_type, merge(1, 0, value), c_null_ptr)
    type is (character(len=*))
      text = trimmed(value)
      array(count) = arg_t(trimmed(key), text_type, text%length, text%start)
    class default
      array(count) = arg_t(trimmed(key), no_type, 0, c_null_ptr)
    end select
  end subroutine append

  ! The text without its trailing blanks, nor a NUL that was added out of habit.
  recursive function trimmed(text) result(string)
    character(len=*), intent(in), target :: text
    type(string_t) :: string
    character(len=1), target, save :: nothing = " "
    integer :: last
    do last = len(text), 1, -1
      if (ichar(text(last:last)) == ichar(" ") .or. ichar(text(last:last)) == 0) cycle
      string = string_t(c_loc(text(1:1)), last)
      return
    end do
    string = string_t(c_loc(nothing), 0)
  end function trimmed

  recursive logical function is_loaded(table)
    type(interface_t), pointer, intent(out) :: table
    integer(c_intptr_t) :: address
    address = state
#ifndef RANGEMARK_DISABLE
    if (address == not_looked) then
      address = look()
      state = address
    end if
#endif
    is_loaded = address /= off
    call c_f_pointer(transfer(address, c_null_ptr), table)
  end function is_loaded

#ifndef RANGEMARK_DISABLE
  ! The address of the library's table, or `off`.
  recursive integer(c_intptr_t) function look()
    interface
      type(c_ptr) function dlopen(path, flags) bind(c)
        import
        implicit none
        character(kind=c_char), intent(in) :: path(*)
        integer(c_int), value :: flags
      end function dlopen
      type(c_ptr) function dlsym(library, name) bind(c)
        import
        implicit none
        type(c_ptr), value :: library
        character(kind=c_char), intent(in) :: name(*)
      end function dlsym
    end interface
    integer(c_int), parameter :: rtld_now = 2
    character(len=:), allocatable :: chosen
    type(interface_t), pointer :: table
    type(c_ptr) :: library, symbol
    look = off
    if (.not. is_asked_for()) return
    if (.not. c_associated(dlsym(c_null_ptr, "dlopen"//c_null_char))) then
      call warn("the program is linked statically")
      return
    end if

    call get_variable("RANGEMARK_LIBRARY", chosen)
    if (chosen /= "") then
      library = dlopen(chosen//c_null_char, rtld_now)
    else
      chosen = "librangemark_c.so"
      library = dlopen(chosen//c_null_char, rtld_now)
      if (.not. c_associated(library) .and. library_path /= "") library = dlopen(library_path//c_null_char, rtld_now)
    end if
    symbol = c_null_ptr
    if (c_associated(library)) symbol = dlsym(library, "rangemark_interface"//c_null_char)
    if (.not. c_associated(symbol)) then
      call warn("cannot load "//chosen)
      return
    end if
    call c_f_pointer(symbol, table)
    if (table%revision < revision) then
      call warn("the library is older than rangemark.F90")
      return
    end if
    look = transfer(symbol, look)
  end function look

  recursive logical function is_asked_for()
    character(len=*), parameter :: signs(7) = [character(len=24) :: "RANGEMARK", "INTEL_LIBITTNOTIFY64", &
      "NVTX_INJECTION64_PATH", "ROCP_TOOL_LIBRARIES", "ROCPROF_MARKER_API_TRACE", "ROCPROFILER_ROCTX_TRACE", &
      "ROCTRACER_DOMAIN"]
    character(len=:), allocatable :: value
    integer :: sign
    is_asked_for = .false.
    call get_variable("RANGEMARK", value)
    if (value == "off") return
    do sign = 1, size(signs)
      call get_variable(trim(signs(sign)), value)
      if (value /= "") is_asked_for = .true.
    end do
    call get_variable("LD_PRELOAD", value)
    if (index(value, "roctx") + index(value, "rocprof") + index(value, "omnitrace") > 0) is_asked_for = .true.
  end function is_asked_for

  ! Empty if it is not set, and in a setuid program.
  recursive subroutine get_variable(name, value)
    character(len=*), intent(in) :: name
    character(len=:), allocatable, intent(out) :: value
    interface
      type(c_ptr) function secure_getenv(name) bind(c)
        import
        implicit none
        character(kind=c_char), intent(in) :: name(*)
      end function secure_getenv
    end interface
    integer :: length
    length = 0
    if (c_associated(secure_getenv(name//c_null_char))) call get_environment_variable(name, length=length)
    allocate(character(len=length) :: value)
    if (length > 0) call get_environment_variable(name, value)
  end subroutine get_variable

  recursive subroutine warn(failure)
    character(len=*), intent(in) :: failure
    character(len=:), allocatable :: level
    integer :: ignored
    call get_variable("RANGEMARK_LOG", level)
    if (level == "quiet") return
    ! A closed stderr must not end the program.
    ! allow(unchecked-stat)
    write (error_unit, "(3a)", iostat=ignored) "rangemark: annotations are off: ", failure, &
      "; RANGEMARK_LIBRARY can name librangemark_c.so"
  end subroutine warn
#endif

end module rangemark
